// Makhzani et al., "Adversarial Autoencoders": a discriminator teaches the encoder to give codes that look as if they
// were drawn from a standard normal distribution.
#include <torch/nn/modules/linear.h>

#include <engine_sdk/torch/model.hpp>

namespace {

using namespace engine_sdk;

/// Dense layers with ReLU between them.
class Stack : public torch::nn::Module {
 public:
  Stack(int64_t inputs, std::vector<int64_t> widths, int64_t outputs) {
    widths.push_back(outputs);
    for (const int64_t width : widths) {
      layers_.push_back(
          register_module(std::to_string(layers_.size()), torch::nn::Linear(std::exchange(inputs, width), width)));
    }
  }

  at::Tensor forward(at::Tensor x) {
    for (size_t index = 0; index < layers_.size(); ++index) x = layers_[index](index == 0 ? x : x.relu());
    return x.to(at::kFloat);
  }

 private:
  std::vector<torch::nn::Linear> layers_;
};

std::vector<int64_t> widths_of(const Value& list) {
  std::vector<int64_t> widths(list.size());
  for (size_t index = 0; index < widths.size(); ++index) widths[index] = list.at(index).integer();
  return widths;
}

at::Tensor disbelief(const at::Tensor& logits, double truth) {
  return at::binary_cross_entropy_with_logits(logits, at::full_like(logits, truth));
}

class AdversarialAutoencoder : public TorchModel {
 public:
  static constexpr bool uses_target = false;

  static Params keys() {
    const Param width = param::integer("", "").within("[1, 1000000]");
    const auto weight = [](const char* name, const char* help, const char* value) {
      return param::number(name, help).within("[0, inf)").or_else(value).memory_neutral();
    };
    return {
        param::integer("code_size", "Numbers in a code").within("[1, 1000000]").or_else("8"),
        param::array("hidden", "The encoder's widths; the decoder has them in reverse", width).or_else("[256, 128]"),
        param::array("discriminator", "The discriminator's widths", width).or_else("[128, 128]"),
        param::choice("output", "sigmoid for values from 0 to 1, and linear for any; auto is sigmoid for bytes",
                      {"auto", "sigmoid", "linear"})
            .or_else("'auto'"),
        weight("reconstruction_weight", "Of the mean squared error", "100.0"),
        weight("real_weight", "Of the cross-entropy towards calling a code real", "0.1"),
        weight("fake_weight", "Of the cross-entropy towards calling a code fake", "0.1")};
  }

  static Directions directions() { return {.minimize = {"reconstruction"}}; }
  static std::vector<std::string> optimizers() { return {"autoencoder", "discriminator"}; }
  static std::vector<std::string> outputs(Host /*host*/) { return {"code", "error", "reconstruction"}; }

  explicit AdversarialAutoencoder(Host host) : settings_(host.experiment()["model"]) {
    const engine_array& data = *host.data("train", "input");
    const int64_t features = c10::multiply_integers(data.shape + 1, data.shape + data.rank);
    const int64_t code_size = settings_["code_size"].integer();
    const auto hidden = widths_of(settings_["hidden"]);
    const std::string output = settings_["output"].string();
    squashes_ = output == "auto" ? data.dtype == ENGINE_DTYPE_U8 : output == "sigmoid";
    encoder_ = register_module("encoder", std::make_shared<Stack>(features, hidden, code_size));
    decoder_ = register_module(
        "decoder", std::make_shared<Stack>(code_size, std::vector(hidden.rbegin(), hidden.rend()), features));
    discriminator_ =
        register_module("discriminator", std::make_shared<Stack>(code_size, widths_of(settings_["discriminator"]), 1));
  }

  std::vector<at::Tensor> parameters_for(const std::string& optimizer) override {
    if (optimizer == "discriminator") return discriminator_->parameters();
    std::vector<at::Tensor> both = encoder_->parameters();
    std::ranges::copy(decoder_->parameters(), std::back_inserter(both));
    return both;
  }

  void step(Step& step) override {
    const double real_weight = settings_["real_weight"].number();
    const at::Tensor rows = step.input.reshape({step.input.size(0), -1});
    const at::Tensor code = encoder_->forward(rows);
    const at::Tensor reconstruction = at::mse_loss(decode(code), rows);
    const at::Tensor loss = (settings_["reconstruction_weight"].number() * reconstruction) +
                            (real_weight * disbelief(discriminator_->forward(code), 1));

    const at::Tensor given = code.detach();
    const at::Tensor real = disbelief(discriminator_->forward(at::randn_like(given)), 1);
    const at::Tensor fake = disbelief(discriminator_->forward(given), 0);
    step.record("loss", loss);
    step.record("reconstruction", reconstruction);
    step.record("real", real);
    step.record("fake", fake);
    // Near 0 and 1 when the codes follow the prior.
    step.record("code_mean", given.mean(0).abs().mean());
    step.record("code_std", given.std(at::IntArrayRef{0}, false).mean());
    step.minimize(loss, "autoencoder");
    step.minimize((real_weight * real) + (settings_["fake_weight"].number() * fake), "discriminator");
  }

  at::Tensor predict(const Batch& batch, const std::string& output) override {
    const at::Tensor rows = batch.input.flatten(1);
    at::Tensor code = encoder_->forward(rows);
    if (output == "code") return code;
    return output == "error" ? (decode(code) - rows).square().mean(1) : decode(code).reshape(batch.input.sizes());
  }

 private:
  at::Tensor decode(const at::Tensor& code) {
    const at::Tensor decoded = decoder_->forward(code);
    return squashes_ ? decoded.sigmoid() : decoded;
  }

  Value settings_;
  bool squashes_ = false;
  std::shared_ptr<Stack> encoder_;
  std::shared_ptr<Stack> decoder_;
  std::shared_ptr<Stack> discriminator_;
};

}  // namespace

ENGINE_TORCH_MODEL(AdversarialAutoencoder, "adversarial_autoencoder",
                   "An autoencoder whose codes follow a normal distribution, for images or rows")
