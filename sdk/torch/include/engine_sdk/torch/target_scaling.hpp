#pragma once

#include <ATen/core/Tensor.h>

#include <engine_sdk/host.hpp>

namespace engine_sdk {

/// data.scale_target: a regression's last layer starts at the target's mean, and counts in its standard deviations.
/// That layer is saved with the scale folded in, so weights on disk give the target's own units, and need none of this.
class TargetScaling {
 public:
  /// It does nothing.
  TargetScaling() = default;
  /// For a last layer that is linear, with a row of `weight` and an element of `bias` for each number of a target. It
  /// does nothing unless the run trains on the engine's data, whose targets are amounts, and data.scale_target is not
  /// false.
  TargetScaling(Host host, at::Tensor weight, at::Tensor bias);

  bool is_on() const { return deviation.defined(); }
  /// The last layer's output, in the target's units.
  at::Tensor to_target(const at::Tensor& output) const { return is_on() ? output.to(at::kFloat) * deviation : output; }
  /// A difference between such an output and its target, in standard deviations.
  at::Tensor standardised(const at::Tensor& error) const { return is_on() ? error / deviation : error; }
  /// To be minimized: it has the value of `reported`, and the gradient of `followed`.
  static at::Tensor loss(const at::Tensor& reported, const at::Tensor& followed) {
    return reported.detach() + (followed - followed.detach());
  }

  // For the layer.
  at::Tensor layer_weight;
  at::Tensor layer_bias;

  at::Tensor deviation;  ///< rounded to a power of two, so that folding it in loses nothing
};

}  // namespace engine_sdk
