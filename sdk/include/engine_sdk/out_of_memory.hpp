#pragma once

#include <initializer_list>
#include <string_view>

namespace engine_sdk {

/// PyTorch, TensorFlow, JAX, the CUDA driver, cuBLAS and cuDNN report a failed allocation in these words.
inline bool mentions_out_of_memory(std::string_view message) {
  for (const char* phrase :
       {"OutOfMemoryError", "ResourceExhaustedError", "RESOURCE_EXHAUSTED", "out of memory", "ALLOC_FAILED",
        "ALLOCATION_FAILED", "CUBLAS_STATUS_NOT_INITIALIZED", "can't allocate memory"}) {
    if (message.find(phrase) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace engine_sdk
