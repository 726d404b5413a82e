#include <ATen/ops/cat.h>

#include "stack.hpp"

namespace {

using namespace engine_sdk;
using namespace layers;

/// Of the inputs side by side: their features, or their channels.
Shape joined_shape(Host host, const std::vector<std::string>& inputs, const Value& where) {
  Shape joined = row_shape(*host.data("train", inputs.front().c_str()));
  for (size_t index = 1; index < inputs.size(); ++index) {
    const Shape next = row_shape(*host.data("train", inputs[index].c_str()));
    if (!std::equal(joined.begin() + 1, joined.end(), next.begin() + 1, next.end())) {
      where.reject(inputs[index] + " is " + text(next) + ", and cannot be joined to " + text(joined) +
                   ". Inputs of different kinds need a model of your own.");
    }
    joined.front() += next.front();
  }
  return joined;
}

struct NetworkSpec {
  explicit NetworkSpec(Host host)
      : settings(host.experiment()["model"]),
        inputs(choose_inputs(host, settings["inputs"])),
        plans(plan_layers(settings["layers"], joined_shape(host, inputs, settings["inputs"]))),
        loss(loss_named(settings["loss"])) {}

  bool is_dense_stack() const {
    const auto is_plain_dense = [](const LayerPlan& plan) {
      return plan.type == "dense" && plan.settings["use_bias"].boolean() &&
             (plan.activation == "relu" || plan.activation == "linear");
    };
    return loss == Loss::cross_entropy && plans.back().output.front() <= most_fused_classes &&
           std::all_of(plans.begin() + (plans.front().type == "flatten" ? 1 : 0), plans.end(), is_plain_dense);
  }

  Value settings;
  std::vector<std::string> inputs;
  Plans plans;
  Loss loss;
};

class Sequential : public TorchModel {
 public:
  static constexpr bool takes_several_inputs = true;

  static Params keys() {
    return {loss_key(),
            param::array("inputs", "Which of several inputs to take; their features or channels are joined",
                         param::string("", "")),
            layers_key("layers", "The layers, in order; each works out its input's size")};
  }

  static void check(Host host) {
    const NetworkSpec spec(host);
    check_output(host, spec.plans, spec.settings["loss"]);
  }

  static std::vector<std::string> outputs(Host host) { return outputs_for(host.experiment()["model"]["loss"]); }

  explicit Sequential(Host host) : spec_(host), layers_(build(*this, spec_.plans)) {
    target_scaling = scaling_for(host, spec_.loss, spec_.plans, *this);
  }

  void step(Step& step) override { step.minimize(loss_of(spec_.loss, step, forward(step), target_scaling)); }

  bool is_dense_stack() const override { return is_dense_stack_; }

  at::Tensor predict(const Batch& batch, const std::string& output) override {
    return prediction(spec_.loss, output, forward(batch));
  }

 private:
  at::Tensor forward(const Batch& batch) const {
    std::vector<at::Tensor> parts(spec_.inputs.size());
    std::ranges::transform(spec_.inputs, parts.begin(), [&](const auto& name) { return batch.inputs.at(name); });
    return target_scaling.to_target(layers_(parts.size() == 1 ? parts.front() : at::cat(parts, 1)).to(at::kFloat));
  }

  NetworkSpec spec_;
  Layers layers_;
  bool is_dense_stack_ = spec_.is_dense_stack();
};

}  // namespace

ENGINE_TORCH_MODEL(Sequential, "sequential", "A stack of layers, as in Keras")
