#pragma once

#include <ATen/core/Tensor.h>

#include "optimizer/update_rule.hpp"

namespace engine_sdk::detail {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

class Optimizer {
 public:
  /// Its state is allocated now, so that the first step already shows the whole footprint.
  /// `groups` has one for each weight, or none.
  Optimizer(const UpdateRule& its_rule, const NamedTensors& weights, std::vector<WeightGroup> groups = {});

  const std::vector<at::Tensor>& weights() const { return weights_; }

  struct Part {
    WeightGroup group;
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> gradients;
    std::array<std::vector<at::Tensor>, 3> slots;
    std::vector<at::Tensor> scratch;
    bool in_one_pass = false;
  };
  /// An update in two halves. The first does all the allocating and changes nothing, so it may fail and be repeated.
  struct Prepared {
    std::vector<Part> parts;
    at::Tensor gradient_norm;  ///< if it is tracked
  };
  /// A weight whose gradient is undefined is left alone. Without `one_pass`, a CPU takes the path of a GPU.
  Prepared prepare(const std::vector<at::Tensor>& gradients, bool one_pass = true) const;
  void apply(Prepared& update);

  /// By weight and slot: "hidden.weight/mean".
  const NamedTensors& state() const { return state_; }

  UpdateRule rule;
  int64_t steps = 0;

 private:
  void clip(std::vector<at::Tensor>& gradients, const at::Tensor& norm) const;
  void apply_in_one_pass(const UpdateRule& own, const Part& part) const;
  void apply_adam(const UpdateRule& own, const Part& part);

  std::vector<at::Tensor> weights_;
  std::vector<WeightGroup> groups_;
  std::array<std::vector<at::Tensor>, 3> slots_;
  NamedTensors state_;
  at::Tensor steps_on_device_;
};

}  // namespace engine_sdk::detail
