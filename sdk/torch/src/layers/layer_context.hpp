#pragma once

#include "layers/randomness.hpp"
#include "memory/phase_tracker.hpp"

namespace engine_sdk::detail {

/// What Layers needs of the replica that is running them.
struct LayerContext {
  PhaseTracker tracker;
  Randomness randomness;
  at::Device device;
  bool in_bf16 = false;
  bool recomputes = false;
  std::vector<at::Tensor> trained;
  std::vector<at::Tensor> buffers;
  bool has_run_layers = false;

  /// That of this thread's replica, or null.
  static LayerContext*& current();
};

}  // namespace engine_sdk::detail
