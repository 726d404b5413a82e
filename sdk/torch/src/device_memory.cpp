#include "device_memory.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/util/Exception.h>

#include "arena.hpp"

namespace engine_sdk::detail {
namespace {

// Never destroyed: tensors may outlive the model, and a deleter has no room for more than a function.
Arena* the_arena = nullptr;

class ArenaAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* block = bytes > 0 ? the_arena->allocate(bytes) : nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, block != nullptr || bytes == 0, "out of memory, for a tensor of ", bytes,
                     " bytes");
    // oneDNN needs the two pointers to be equal, and a raw deleter.
    return {block, block, raw_deleter(), c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* block) { the_arena->release(block); };
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }
};

class CpuMemory final : public DeviceMemory {
 public:
  explicit CpuMemory(Host host) {
    the_arena = new Arena([host](uint64_t bytes) { return host.get()->reserve_memory(host.get(), 0, bytes); });
    static ArenaAllocator allocator;
    c10::SetCPUAllocator(&allocator, 1);
  }

  MemoryUsage usage() const override { return {the_arena->held(), the_arena->held()}; }
  void set_limit(uint64_t bytes) override { the_arena->set_limit(bytes); }
  // The arena asked before it failed.
  bool grow_after_failure() override { return false; }
};

/// The driver, cuBLAS and cuDNN allocate for themselves, and report failure only in words.
bool speaks_of_memory(std::string_view message) {
  for (const char* words : {"out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED", "CUBLAS_STATUS_NOT_INITIALIZED",
                            "can't allocate memory"}) {
    if (message.find(words) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

std::unique_ptr<DeviceMemory> DeviceMemory::take_charge(Host host) {
  if (!host.on_gpu()) return std::make_unique<CpuMemory>(host);
#ifdef ENGINE_TORCH_CUDA
  return take_charge_of_cuda(host);
#else
  throw Error("it was given a GPU, and was built against a libtorch without CUDA");
#endif
}

void throw_out_of_memory(const std::string& message) {
  // The rest is advice about PyTorch's own settings.
  throw Error(message.substr(0, message.find(" GPU 0 has")), ENGINE_OUT_OF_MEMORY);
}

void rethrow_for_engine() {
  try {
    throw;
  } catch (const c10::Error& error) {
    const std::string message = error.what_without_backtrace();
    if (speaks_of_memory(message)) throw_out_of_memory(message);
    throw Error(message);
  }
}

}  // namespace engine_sdk::detail
