#include <torch/nn/modules/linear.h>

#include <engine_sdk/torch/model.hpp>

using namespace engine_sdk;

class Net : public TorchModel {
 public:
  // The keys of [model].
  static Params keys() { return {param::integer("width", "Hidden units").within("[1, inf)").or_else("64")}; }

  // What `engine predict` can ask for.
  static std::vector<std::string> outputs(Host) { return {"logits"}; }

  explicit Net(Host host) {
    const int64_t width = host.experiment()["model"]["width"].integer();
    hidden_ = register_module("hidden", torch::nn::Linear(784, width));
    head_ = register_module("head", torch::nn::Linear(width, host.data_info("target")["classes"].integer()));
  }

  at::Tensor predict(const Batch& batch, const std::string&) override {
    return head_(hidden_(batch.input.flatten(1)).relu());
  }

  // Called for validation too, where minimize only records the loss.
  void step(Step& step) override {
    const at::Tensor logits = predict(step, "logits");
    step.record("accuracy", logits.argmax(1).eq(step.target).mean(at::kFloat));
    step.minimize(at::cross_entropy_loss(logits, step.target));
  }

 private:
  torch::nn::Linear hidden_ = nullptr;
  torch::nn::Linear head_ = nullptr;
};

ENGINE_TORCH_MODEL(Net, "my_plugin", "One hidden layer")
