#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "memory/phase_tracker.hpp"

namespace engine_sdk::detail {

/// In place of autograd, for a model that is a dense stack: `dense` and `cross_entropy` note what they did, and going
/// back over that gives the same gradients, bit for bit, without a graph.
struct Tape {
  struct Entry {
    at::Tensor input;
    at::Tensor weight;
    at::Tensor bias;
    at::Tensor output;
    bool relu = false;
    const std::string* layer = nullptr;
  };

  PhaseTracker& tracker;
  std::vector<Entry> entries;
  at::Tensor logits;
  at::Tensor loss;
  at::Tensor slope;  ///< of the loss, by the logits

  /// Of `share` times `minimized`, for each of `weights`. It empties the tape, and throws if that is not one chain.
  std::vector<at::Tensor> gradients(const at::Tensor& minimized, double share, const std::vector<at::Tensor>& weights);
  void clear();

  /// The one that this thread is writing to, or null.
  static Tape*& current();
};

}  // namespace engine_sdk::detail
