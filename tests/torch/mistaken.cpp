// A model on the libtorch layer, with an author's mistake to order.
#include <torch/nn/modules/embedding.h>

#include <engine_sdk/torch/model.hpp>

namespace {

using namespace engine_sdk;

class Rows : public Examples {
 public:
  int64_t size() const override { return 8; }
  int64_t extent(int64_t row) const override { return row + 1; }
  void fill(Batch& batch, std::span<const uint64_t> /*seeds*/) const override {
    batch.input = at::tensor(at::IntArrayRef(batch.rows.data(), batch.rows.size()));
  }
};

class EightRows : public OwnData {
 public:
  static Params keys() { return {}; }
  explicit EightRows(Host /*host*/) { train = std::make_shared<Rows>(); }
};

class Mistaken : public TorchModel {
 public:
  using Data = EightRows;
  static Params keys() {
    return {param::string("mistake", "").or_else("''"), param::number("half", "").or_else("0.5")};
  }

  Mistaken(Host host, const EightRows& /*data*/) : mistake_(host.experiment()["model"]["mistake"].string()) {
    if (mistake_ == "integer") host.experiment()["model"]["half"].integer();
    if (mistake_ == "number") host.experiment()["model"]["mistake"].number();
    layers_.add("table", [this](const at::Tensor& x) {
      if (mistake_ == "crash") *nowhere_ = 1;
      return table_(mistake_ == "index" ? x + 100 : x) * 2;
    });
  }

  void step(Step& step) override {
    if (mistake_ == "decays") {
      const c10::NoGradGuard no_grad;
      decaying_.mul_(0.5);
    }
    const at::Tensor loss = layers_(step.input).sum();
    mistake_ == "idle" ? step.record("loss", loss) : step.minimize(loss);
  }

  void after_update(const std::string& /*optimizer*/) override { updates_.add_(1); }

 private:
  std::string mistake_;
  volatile int* volatile nowhere_ = nullptr;
  torch::nn::Embedding table_ = register_module("table", torch::nn::Embedding(8, 4));
  at::Tensor tied_ = register_parameter("tied", table_->weight);
  at::Tensor decaying_ = register_parameter("decaying", at::ones({1}), false);
  at::Tensor updates_ = register_buffer("updates", at::zeros({1}));
  Layers layers_;
};

}  // namespace

ENGINE_TORCH_MODEL(Mistaken, "mistaken", "Makes mistakes")
