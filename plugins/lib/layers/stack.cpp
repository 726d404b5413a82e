#include "stack.hpp"

#include "layer.hpp"

namespace layers {
namespace {

/// Moves each ReLU to where it gives the same values and gradients in less memory: into the layer before it, to work
/// in place, and past a max pool, to work on fewer pixels.
void move_relus(Plans& plans) {
  for (size_t index = 1; index < plans.size(); ++index) {
    LayerPlan& before = plans[index - 1];
    LayerPlan& plan = plans[index];
    const bool is_only_relu = plan.activation == "relu" && (plan.type == "relu" || plan.type == "activation");
    if (is_only_relu && before.activation == "linear" && can_be_overwritten(before)) {
      before.activation = "relu";
      plans.erase(plans.begin() + static_cast<ptrdiff_t>(index--));
    } else if (plan.type == "max_pooling2d" && before.activation == "relu") {
      std::swap(before.activation, plan.activation);
    }
  }
}

}  // namespace

engine_sdk::Layers build(torch::nn::Module& owner, Plans plans, const std::string& prefix) {
  move_relus(plans);
  engine_sdk::Layers built;
  for (const LayerPlan& plan : plans) {
    const bool has_own_name = plan.settings["name"].exists();
    built.add(prefix + plan.name + (has_own_name ? "" : " (" + plan.type + ")"),
              owner.register_module(plan.name, std::make_shared<Layer>(plan)));
  }
  return built;
}

engine_sdk::TargetScaling scaling_for(engine_sdk::Host host, Loss loss, const Plans& plans,
                                      const torch::nn::Module& owner) {
  const LayerPlan& last = plans.back();
  const bool is_linear = last.type == "dense" && last.activation == "linear" && last.output.size() == 1 &&
                         last.settings["use_bias"].boolean();
  if (!is_linear || loss == Loss::cross_entropy || loss == Loss::binary_cross_entropy) return {};
  const auto weights = owner.named_parameters();
  return {host, weights[last.name + ".weight"], weights[last.name + ".bias"]};
}

at::Tensor loss_of(Loss loss, engine_sdk::Step& step, const at::Tensor& output,
                   const engine_sdk::TargetScaling& scaling) {
  if (loss == Loss::cross_entropy) {
    const engine_sdk::Classification scored = engine_sdk::cross_entropy(output, step.target);
    step.record("accuracy", scored.accuracy);
    return scored.loss;
  }
  const at::Tensor target = step.target.to(at::kFloat).reshape(output.sizes());
  if (loss == Loss::binary_cross_entropy) {
    step.record("accuracy", output.gt(0).eq(target.gt(0.5)).mean(at::kFloat));
    return at::binary_cross_entropy_with_logits(output, target);
  }
  step.record("mae", at::l1_loss(output.detach(), target));
  at::Tensor own = loss == Loss::mean_squared_error ? at::mse_loss(output, target)
                   : loss == Loss::huber            ? at::huber_loss(output, target)
                                                    : at::l1_loss(output, target);
  if (!scaling.is_on()) return own;
  if (loss == Loss::huber) {
    // Its bend is at 1 in the target's units, and stays there.
    const at::Tensor size = scaling.deviation.mean();
    return engine_sdk::TargetScaling::loss(own, own / (size * size.clamp_max(1)));
  }
  const at::Tensor error = scaling.standardised(output - target);
  return engine_sdk::TargetScaling::loss(own, (loss == Loss::mean_squared_error ? error.square() : error.abs()).mean());
}

at::Tensor prediction(Loss loss, const std::string& output, const at::Tensor& last) {
  if (output != "probabilities") return last;
  return loss == Loss::cross_entropy ? last.softmax(1) : last.sigmoid();
}

}  // namespace layers
