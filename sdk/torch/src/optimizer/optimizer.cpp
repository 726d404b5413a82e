#include "optimizer/optimizer.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_addcdiv.h>
#include <ATen/ops/_foreach_addcmul.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_foreach_sqrt.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>

namespace engine_sdk::detail {

Optimizer::Optimizer(const UpdateRule& its_rule, const NamedTensors& weights) : rule(its_rule) {
  const auto names = rule.slot_names();
  for (const auto& [name, weight] : weights) {
    weights_.push_back(weight);
    for (size_t slot = 0; slot < names.size(); ++slot) {
      if (names.at(slot).empty()) continue;
      slots_.at(slot).push_back(at::zeros_like(weight));
      state_.emplace_back(name + "/" + names.at(slot), slots_.at(slot).back());
    }
  }
  if (!weights_.empty()) steps_on_device_ = at::zeros({}, weights_.front().options().dtype(at::kFloat));
}

Optimizer::Prepared Optimizer::prepare(const std::vector<at::Tensor>& gradients, bool one_pass) const {
  const c10::NoGradGuard no_grad;
  Prepared update{.in_one_pass = one_pass};
  for (size_t index = 0; index < weights_.size(); ++index) {
    const at::Tensor& weight = weights_[index];
    const at::Tensor& gradient = gradients[index];
    if (!gradient.defined()) continue;
    update.weights.push_back(weight);
    update.gradients.push_back(gradient.strides() == weight.strides() ? gradient
                                                                      : at::empty_like(weight).copy_(gradient));
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      if (!slots_.at(slot).empty()) update.slots.at(slot).push_back(slots_.at(slot)[index]);
    }
    update.in_one_pass = update.in_one_pass && weight.is_cpu() && weight.scalar_type() == at::kFloat &&
                         weight.is_non_overlapping_and_dense();
  }
  if (update.weights.empty()) return update;
  clip(update.gradients);
  if (!update.in_one_pass && rule.kind == UpdateRule::Kind::rmsprop) {
    for (const at::Tensor& weight : update.weights) update.scratch.push_back(at::empty_like(weight));
  }
  return update;
}

// Not in place: autograd may hand one tensor to two weights.
void Optimizer::clip(std::vector<at::Tensor>& gradients) const {
  const auto scale_within = [](const at::Tensor& norm, double most) {
    return norm.clamp_min(most).reciprocal().mul(most);
  };
  const at::Tensor scale = rule.global_clipnorm > 0
                               ? scale_within(at::stack(at::_foreach_norm(gradients)).norm(), rule.global_clipnorm)
                               : at::Tensor();
  for (at::Tensor& gradient : gradients) {
    if (rule.clipvalue > 0) gradient = gradient.clamp(-rule.clipvalue, rule.clipvalue);
    if (rule.clipnorm > 0) gradient = gradient.mul(scale_within(gradient.norm(), rule.clipnorm));
    if (scale.defined()) gradient = gradient.mul(scale);
  }
}

void Optimizer::apply(Prepared& update) {
  const c10::NoGradGuard no_grad;
  ++steps;
  if (update.weights.empty()) return;
  if (update.in_one_pass) {
    apply_in_one_pass(update);
  } else if (rule.kind == UpdateRule::Kind::adam) {
    apply_adam(update);
  } else {
    if (rule.weight_decay > 0) at::_foreach_mul_(update.weights, 1 - (rule.learning_rate * rule.weight_decay));
    if (rule.kind == UpdateRule::Kind::sgd) apply_sgd(update);
    if (rule.kind == UpdateRule::Kind::rmsprop) apply_rmsprop(update);
  }
}

void Optimizer::apply_in_one_pass(const Prepared& prepared) const {
  constexpr int64_t least_for_a_thread = 32768;
  for (size_t index = 0; index < prepared.weights.size(); ++index) {
    const at::Tensor& weight = prepared.weights[index];
    at::parallel_for(0, weight.numel(), least_for_a_thread, [&](int64_t begin, int64_t end) {
      std::array<float*, 3> slots{};
      for (size_t slot = 0; slot < slots.size(); ++slot) {
        if (!prepared.slots.at(slot).empty()) slots.at(slot) = prepared.slots.at(slot)[index].data_ptr<float>() + begin;
      }
      update(rule, steps, static_cast<size_t>(end - begin), weight.data_ptr<float>() + begin,
             prepared.gradients[index].data_ptr<float>() + begin, slots);
    });
    // So that autograd notices a graph that still needs the old values.
    weight.unsafeGetTensorImpl()->bump_version();
  }
}

void Optimizer::apply_sgd(const Prepared& update) const {
  const auto& velocity = update.slots[0];
  if (!velocity.empty()) {
    at::_foreach_mul_(velocity, rule.momentum);
    at::_foreach_add_(velocity, update.gradients, -rule.learning_rate);
    at::_foreach_add_(update.weights, velocity, rule.nesterov ? rule.momentum : 1.0);
  }
  if (velocity.empty() || rule.nesterov) at::_foreach_add_(update.weights, update.gradients, -rule.learning_rate);
}

void Optimizer::apply_rmsprop(const Prepared& update) const {
  const auto& [square, velocity, mean] = update.slots;
  at::_foreach_mul_(square, rule.rho);
  at::_foreach_addcmul_(square, update.gradients, update.gradients, 1 - rule.rho);
  at::_foreach_copy_(update.scratch, square);
  if (!mean.empty()) {
    at::_foreach_mul_(mean, rule.rho);
    at::_foreach_add_(mean, update.gradients, 1 - rule.rho);
    at::_foreach_addcmul_(update.scratch, mean, mean, -1.0);
  }
  at::_foreach_add_(update.scratch, rule.epsilon);
  at::_foreach_sqrt_(update.scratch);
  if (velocity.empty()) {
    at::_foreach_addcdiv_(update.weights, update.gradients, update.scratch, -rule.learning_rate);
    return;
  }
  at::_foreach_mul_(velocity, rule.momentum);
  at::_foreach_addcdiv_(velocity, update.gradients, update.scratch, rule.learning_rate);
  at::_foreach_add_(update.weights, velocity, -1.0);
}

void Optimizer::apply_adam(const Prepared& update) {
  const auto& [mean, square, largest] = update.slots;
  steps_on_device_.fill_(steps);
  // Keras adds epsilon before correcting the bias and libtorch after; this makes them the same.
  const double epsilon = rule.epsilon / std::sqrt(1 - std::pow(rule.beta_2, static_cast<double>(steps)));
  at::_fused_adamw_(update.weights, update.gradients, mean, square, largest,
                    std::vector(update.weights.size(), steps_on_device_), rule.learning_rate, rule.beta_1, rule.beta_2,
                    rule.weight_decay, epsilon, rule.amsgrad, false);
}

}  // namespace engine_sdk::detail
