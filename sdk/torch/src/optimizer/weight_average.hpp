#pragma once

#include <ATen/ops/_foreach_lerp.h>
#include <c10/core/GradMode.h>

#include "optimizer/optimizer.hpp"

namespace engine_sdk::detail {

/// optimizer.use_ema: an exponential moving average of some weights, as Keras keeps it. The model holds either it or
/// the weights as they are trained, and this holds the other.
class WeightAverage {
 public:
  WeightAverage(const NamedTensors& weights, double momentum) : momentum_(momentum) {
    for (const auto& [name, weight] : weights) {
      names_.push_back(name);
      weights_.push_back(weight);
      others_.push_back(weight.detach().clone());
    }
  }

  /// The first update starts it afresh, so that it owes nothing to the initial weights.
  void update(int64_t steps) {
    const c10::NoGradGuard no_grad;
    if (!weights_.empty()) at::_foreach_lerp_(others_, weights_, steps == 1 ? 1.0 : 1 - momentum_);
  }

  /// It copies and allocates nothing.
  void swap() {
    for (size_t index = 0; index < weights_.size(); ++index) {
      const at::Tensor held = weights_[index].variable_data();
      weights_[index].set_data(std::exchange(others_[index], held));
    }
  }

  /// Once other weights have been loaded, training goes on from those.
  void reset() const {
    for (size_t index = 0; index < weights_.size(); ++index) others_[index].copy_(weights_[index].detach());
  }

  NamedTensors others() const {
    NamedTensors named;
    for (size_t index = 0; index < names_.size(); ++index) named.emplace_back(names_[index], others_[index]);
    return named;
  }

 private:
  double momentum_;
  std::vector<std::string> names_;
  std::vector<at::Tensor> weights_;
  std::vector<at::Tensor> others_;
};

}  // namespace engine_sdk::detail
