// A model on the libtorch layer as a user would write one: two optimizers, and memory that may grow late.
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/linear.h>

#include <engine_sdk/torch/model.hpp>

namespace {

using namespace engine_sdk;

class TwoHeaded : public TorchModel {
 public:
  static Params keys() { return {param::size("ballast", "Taken in the middle of every step from the tenth on")}; }
  static std::vector<std::string> optimizers() { return {"classifier", "decoder"}; }

  explicit TwoHeaded(Host host) : host_(host) {}

  std::vector<at::Tensor> parameters_for(const std::string& optimizer) override {
    if (optimizer == "decoder") return decoder_->parameters();
    return {encoder_->weight, encoder_->bias, norm_->weight, norm_->bias, head_->weight, head_->bias};
  }

  void step(Step& step) override {
    const at::Tensor pixels = step.input.flatten(1);
    const at::Tensor code = at::dropout(norm_(encoder_(pixels)).relu(), 0.1, step.training);
    if (const Value ballast = host_.experiment()["model"]["ballast"]; ballast.exists() && host_.run().step >= 10) {
      at::ones({static_cast<int64_t>(ballast.number())}, pixels.options().dtype(at::kByte));
    }
    const at::Tensor loss = at::cross_entropy_loss(head_(code), step.target);
    const at::Tensor error = at::mse_loss(decoder_(code.detach()), pixels);
    step.record("loss", loss);
    step.record("error", error);
    step.minimize(loss, "classifier");
    step.minimize(error, "decoder");
  }

 private:
  Host host_;
  torch::nn::Linear encoder_ = register_module("encoder", torch::nn::Linear(784, 32));
  torch::nn::BatchNorm1d norm_ = register_module("norm", torch::nn::BatchNorm1d(32));
  torch::nn::Linear head_ = register_module("head", torch::nn::Linear(32, 10));
  torch::nn::Linear decoder_ = register_module("decoder", torch::nn::Linear(32, 784));
};

}  // namespace

ENGINE_TORCH_MODEL(TwoHeaded, "two_headed", "Classifies and reconstructs")
