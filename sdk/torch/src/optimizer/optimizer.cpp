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
namespace {

void apply_sgd(const UpdateRule& rule, const Optimizer::Part& update) {
  const auto& velocity = update.slots[0];
  if (!velocity.empty()) {
    at::_foreach_mul_(velocity, rule.momentum);
    at::_foreach_add_(velocity, update.gradients, -rule.learning_rate);
    at::_foreach_add_(update.weights, velocity, rule.nesterov ? rule.momentum : 1.0);
  }
  if (velocity.empty() || rule.nesterov) at::_foreach_add_(update.weights, update.gradients, -rule.learning_rate);
}

void apply_rmsprop(const UpdateRule& rule, const Optimizer::Part& update) {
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

}  // namespace

Optimizer::Optimizer(const UpdateRule& its_rule, const NamedTensors& weights, std::vector<WeightGroup> groups)
    : rule(its_rule), groups_(std::move(groups)) {
  groups_.resize(weights.size());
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
  std::vector<size_t> indices;
  std::vector<at::Tensor> given;
  for (size_t index = 0; index < weights_.size(); ++index) {
    const at::Tensor& weight = weights_[index];
    const at::Tensor& gradient = gradients[index];
    if (!gradient.defined()) continue;
    indices.push_back(index);
    given.push_back(gradient.strides() == weight.strides() ? gradient : at::empty_like(weight).copy_(gradient));
    one_pass =
        one_pass && weight.is_cpu() && weight.scalar_type() == at::kFloat && weight.is_non_overlapping_and_dense();
  }
  Prepared update;
  if (given.empty()) return update;
  const bool needs_norm = rule.global_clipnorm > 0 || rule.tracks_gradient_norm;
  const at::Tensor norm = needs_norm ? at::stack(at::_foreach_norm(given)).norm() : at::Tensor();
  if (rule.tracks_gradient_norm) update.gradient_norm = norm;
  clip(given, norm);
  for (size_t at = 0; at < indices.size(); ++at) {
    const size_t index = indices[at];
    auto part = std::ranges::find(update.parts, groups_[index], &Part::group);
    if (part == update.parts.end())
      part = update.parts.insert(part, {.group = groups_[index], .in_one_pass = one_pass});
    part->weights.push_back(weights_[index]);
    part->gradients.push_back(std::move(given[at]));
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      if (!slots_.at(slot).empty()) part->slots.at(slot).push_back(slots_.at(slot)[index]);
    }
    if (!one_pass && rule.kind == UpdateRule::Kind::rmsprop) part->scratch.push_back(at::empty_like(weights_[index]));
  }
  return update;
}

// Not in place: autograd may hand one tensor to two weights.
void Optimizer::clip(std::vector<at::Tensor>& gradients, const at::Tensor& norm) const {
  const auto scale_within = [](const at::Tensor& size, double most) {
    return size.clamp_min(most).reciprocal().mul(most);
  };
  const at::Tensor scale = rule.global_clipnorm > 0 ? scale_within(norm, rule.global_clipnorm) : at::Tensor();
  for (at::Tensor& gradient : gradients) {
    if (rule.clipvalue > 0) gradient = gradient.clamp(-rule.clipvalue, rule.clipvalue);
    if (rule.clipnorm > 0) gradient = gradient.mul(scale_within(gradient.norm(), rule.clipnorm));
    if (scale.defined()) gradient = gradient.mul(scale);
  }
}

void Optimizer::apply(Prepared& update) {
  const c10::NoGradGuard no_grad;
  ++steps;
  for (const Part& part : update.parts) {
    const UpdateRule own = part.group.applied_to(rule);
    if (part.in_one_pass) {
      apply_in_one_pass(own, part);
    } else if (own.kind == UpdateRule::Kind::adam) {
      apply_adam(own, part);
    } else {
      if (own.weight_decay > 0) at::_foreach_mul_(part.weights, 1 - (own.learning_rate * own.weight_decay));
      own.kind == UpdateRule::Kind::sgd ? apply_sgd(own, part) : apply_rmsprop(own, part);
    }
  }
}

void Optimizer::apply_in_one_pass(const UpdateRule& own, const Part& part) const {
  constexpr int64_t least_for_a_thread = 32768;
  for (size_t index = 0; index < part.weights.size(); ++index) {
    const at::Tensor& weight = part.weights[index];
    at::parallel_for(0, weight.numel(), least_for_a_thread, [&](int64_t begin, int64_t end) {
      std::array<float*, 3> slots{};
      for (size_t slot = 0; slot < slots.size(); ++slot) {
        if (!part.slots.at(slot).empty()) slots.at(slot) = part.slots.at(slot)[index].data_ptr<float>() + begin;
      }
      update(own, steps, static_cast<size_t>(end - begin), weight.data_ptr<float>() + begin,
             part.gradients[index].data_ptr<float>() + begin, slots);
    });
    // So that autograd notices a graph that still needs the old values.
    weight.unsafeGetTensorImpl()->bump_version();
  }
}

void Optimizer::apply_adam(const UpdateRule& own, const Part& part) {
  const auto& [mean, square, largest] = part.slots;
  steps_on_device_.fill_(steps);
  // Keras adds epsilon before correcting the bias and libtorch after; this makes them the same.
  const double epsilon = own.epsilon / std::sqrt(1 - std::pow(own.beta_2, static_cast<double>(steps)));
  at::_fused_adamw_(part.weights, part.gradients, mean, square, largest,
                    std::vector(part.weights.size(), steps_on_device_), own.learning_rate, own.beta_1, own.beta_2,
                    own.weight_decay, epsilon, own.amsgrad, false);
}

}  // namespace engine_sdk::detail
