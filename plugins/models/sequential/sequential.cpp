#include <engine_sdk/torch/model.hpp>

#include "layer.hpp"

namespace sequential {
namespace {

using engine_sdk::Batch;
using engine_sdk::Host;
using engine_sdk::Step;

class Sequential : public engine_sdk::TorchModel {
 public:
  static constexpr bool takes_several_inputs = true;

  static engine_sdk::Params keys() { return declare_keys(); }
  static void check(Host host) { draw_up(host); }

  static std::vector<std::string> outputs(Host host) {
    if (host.experiment()["model"]["loss"].string().ends_with("cross_entropy")) return {"logits", "probabilities"};
    return {"values"};
  }

  explicit Sequential(Host host) : blueprint_(draw_up(host)) {
    for (const LayerPlan& plan : blueprint_.layers)
      layers_.push_back(register_module(plan.name, std::make_shared<Layer>(plan)));
  }

  void step(Step& step) override { step.minimize(loss(step, forward(step))); }

  at::Tensor predict(const Batch& batch, const std::string& output) override {
    at::Tensor last = forward(batch);
    if (output != "probabilities") return last;
    return blueprint_.loss == Loss::cross_entropy ? last.softmax(1) : last.sigmoid();
  }

 private:
  at::Tensor forward(const Batch& batch) const {
    std::vector<at::Tensor> parts(blueprint_.inputs.size());
    std::ranges::transform(blueprint_.inputs, parts.begin(), [&](const auto& name) { return batch.inputs.at(name); });
    at::Tensor x = parts.size() == 1 ? parts.front() : at::cat(parts, 1);
    // Convolutions and pools are faster with channels last. The shape stays as it is, and so do the weights.
    if (x.dim() == 4 && blueprint_.layers.front().type != "flatten")
      x = at::empty_like(x, at::MemoryFormat::ChannelsLast).copy_(x);
    for (const auto& layer : layers_) x = layer->forward(x);
    return x.to(at::kFloat);
  }

  at::Tensor loss(Step& step, const at::Tensor& output) const {
    if (blueprint_.loss == Loss::cross_entropy) {
      step.record("accuracy", output.argmax(1).eq(step.target).mean(at::kFloat));
      return at::cross_entropy_loss(output, step.target);
    }
    const at::Tensor target = step.target.to(at::kFloat).reshape(output.sizes());
    if (blueprint_.loss == Loss::binary_cross_entropy) {
      step.record("accuracy", output.gt(0).eq(target.gt(0.5)).mean(at::kFloat));
      return at::binary_cross_entropy_with_logits(output, target);
    }
    step.record("mae", at::l1_loss(output.detach(), target));
    if (blueprint_.loss == Loss::mean_squared_error) return at::mse_loss(output, target);
    return blueprint_.loss == Loss::huber ? at::huber_loss(output, target) : at::l1_loss(output, target);
  }

  Blueprint blueprint_;
  std::vector<std::shared_ptr<Layer>> layers_;
};

}  // namespace
}  // namespace sequential

ENGINE_TORCH_MODEL(sequential::Sequential, "sequential", "A stack of layers, as in Keras")
