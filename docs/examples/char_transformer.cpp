// A character-level transformer that reads its own text, a line to a row. docs/tutorial.md goes through it.
#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>

#include <engine_sdk/torch/model.hpp>
#include <fstream>
#include <set>

using namespace engine_sdk;
namespace nn = torch::nn;

namespace {

using Tokens = std::vector<int64_t>;
constexpr int64_t line_end = 0;
constexpr int64_t unknown = 1;
constexpr int64_t padding = -100;  // which the cross-entropy ignores

/// One split.
class Lines : public Examples {
 public:
  explicit Lines(std::vector<Tokens> lines) : lines_(std::move(lines)) {}

  int64_t size() const override { return std::ssize(lines_); }
  int64_t extent(int64_t row) const override { return std::ssize(lines_[row]) + 1; }
  int64_t weight(int64_t row) const override { return extent(row); }

  void fill(Batch& batch, std::span<const uint64_t> /*seeds*/) const override {
    int64_t longest = 0;
    for (const int64_t row : batch.rows) longest = std::max(longest, extent(row));
    batch.input = at::full({std::ssize(batch.rows), longest}, line_end, at::kLong);
    batch.target = at::full(batch.input.sizes(), padding, at::kLong);
    for (int64_t index = 0; index < std::ssize(batch.rows); ++index) {
      const Tokens& line = lines_[batch.rows[index]];
      std::ranges::copy(line, batch.input[index].data_ptr<int64_t>() + 1);
      *std::ranges::copy(line, batch.target[index].data_ptr<int64_t>()).out = line_end;
    }
  }

 private:
  std::vector<Tokens> lines_;
};

class Text : public OwnData {
 public:
  static Params keys() {
    return {param::path("train", "A text file").required(), param::path("validation", "Another"),
            param::path("test", "One for `engine evaluate`"),
            param::integer("context", "A longer line is cut to this many bytes").within("[1, 4096]").or_else("128")};
  }

  explicit Text(Host host) : services_(host), keys_(host.experiment()["data"]) {
    const bool fits = host.purpose() == ENGINE_PURPOSE_FIT;
    auto known = services_.kept("vocabulary");
    if (!known) known = services_.inherited("vocabulary");
    vocabulary = known ? *known : bytes_in(read("train", keys_["train"].string()));
    services_.keep("vocabulary", vocabulary);

    if (fits) train = open("train", keys_["train"].string());
    if (fits && keys_["validation"].exists()) validation = open("validation", keys_["validation"].string());
    if (fits) return;
    const auto given = services_.given();
    (host.purpose() == ENGINE_PURPOSE_PREDICT ? to_predict : validation) =
        open("test", given ? *given : keys_["test"].string());
  }

  void csv_header(const std::string& /*output*/, size_t /*count*/, const LineSink& sink) const override {
    sink.put({"line", "next"});
  }
  void csv_lines(const std::string& /*output*/, int64_t row, std::span<const float> values,
                 const LineSink& sink) const override {
    sink.put({std::to_string(row + 1), vocabulary.at(static_cast<size_t>(values.front()))});
  }

  Texts vocabulary;

 private:
  static Texts bytes_in(const Texts& lines) {
    std::set<char> bytes;
    for (const std::string& line : lines) bytes.insert(line.begin(), line.end());
    Texts all{"\n", ""};
    for (const char byte : bytes) all.emplace_back(1, byte);
    return all;
  }

  Texts read(const char* key, const std::string& path) const {
    std::ifstream file(path);
    if (!file) keys_[key].reject("there is no file " + path + ".");
    services_.depend_on(path, {path});
    Texts lines;
    for (std::string line; std::getline(file, line);) {
      if (!line.empty()) lines.push_back(line.substr(0, static_cast<size_t>(keys_["context"].integer())));
    }
    return lines;
  }

  std::shared_ptr<Lines> open(const char* key, const std::string& path) const {
    std::array<int64_t, 256> tokens{};
    tokens.fill(unknown);
    for (int64_t token = unknown + 1; token < std::ssize(vocabulary); ++token)
      tokens.at(static_cast<unsigned char>(vocabulary[token].front())) = token;
    std::vector<Tokens> lines;
    for (const std::string& line : read(key, path)) {
      Tokens& row = lines.emplace_back();
      for (const unsigned char byte : line) row.push_back(tokens.at(byte));
    }
    return std::make_shared<Lines>(std::move(lines));
  }

  DataServices services_;
  Value keys_;
};

class Block : public nn::Module {
 public:
  Block(int64_t width, int64_t heads, double dropout)
      : heads_(heads),
        dropout_(dropout),
        first_norm_(register_module("norm1", nn::LayerNorm(std::vector{width}))),
        attention_(register_module("attention", nn::Linear(width, 3 * width))),
        mix_(register_module("mix", nn::Linear(width, width))),
        second_norm_(register_module("norm2", nn::LayerNorm(std::vector{width}))),
        up_(register_module("up", nn::Linear(width, 4 * width))),
        down_(register_module("down", nn::Linear(4 * width, width))) {}

  at::Tensor forward(const at::Tensor& input) {
    const auto qkv = attention_(first_norm_(input)).unflatten(2, {3, heads_, -1}).permute({2, 0, 3, 1, 4}).unbind();
    const at::Tensor heard = at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, /*is_causal=*/true);
    const at::Tensor x = input + at::dropout(mix_(heard.transpose(1, 2).flatten(2)), dropout_, is_training());
    return x + at::dropout(down_(at::gelu(up_(second_norm_(x)))), dropout_, is_training());
  }

 private:
  int64_t heads_;
  double dropout_;
  nn::LayerNorm first_norm_;
  nn::Linear attention_;
  nn::Linear mix_;
  nn::LayerNorm second_norm_;
  nn::Linear up_;
  nn::Linear down_;
};

class Transformer : public TorchModel {
 public:
  using Data = Text;

  static Params keys() {
    return {param::integer("width", "Of each byte's vector").within("[1, inf)").or_else("64"),
            param::integer("heads", "Of attention").within("[1, inf)").or_else("4"),
            param::integer("depth", "Blocks").within("[1, inf)").or_else("2"),
            param::number("dropout", "After each part of a block").within("[0, 1)").or_else("0.1"),
            param::number("smoothing", "Of the labels").within("[0, 1)").or_else("0.0").live(),
            param::number("largest", "No element of an embedding exceeds this").within("(0, inf)").or_else("1.0")};
  }

  static void check(Host host) {
    const Value model = host.experiment()["model"];
    if (model["width"].integer() % model["heads"].integer() != 0) model["heads"].reject("this must divide the width.");
  }

  static std::vector<std::string> outputs(Host /*host*/) { return {"next"}; }

  Transformer(Host host, const Text& text)
      : keys_(host.experiment()["model"]), smoothing_(keys_["smoothing"].number()) {
    const int64_t width = keys_["width"].integer();
    bytes_ = register_module("bytes", nn::Embedding(std::ssize(text.vocabulary), width));
    places_ = register_module("places", nn::Embedding(host.experiment()["data"]["context"].integer() + 1, width));
    for (const at::Tensor& table : {bytes_->weight, places_->weight}) table.detach().mul_(0.02);
    layers_.add("bytes",
                [this](const at::Tensor& x) { return bytes_(x) + places_(at::arange(x.size(1), x.options())); });
    for (int64_t index = 0; index < keys_["depth"].integer(); ++index) {
      const std::string name = "block" + std::to_string(index);
      layers_.add(name, register_module(
                            name, std::make_shared<Block>(width, keys_["heads"].integer(), keys_["dropout"].number())));
    }
    layers_.add("norm", register_module("norm", nn::LayerNorm(std::vector{width})));
    // The output is tied to the embedding.
    layers_.add("head", [this](const at::Tensor& x) { return at::linear(x, bytes_->weight); });
  }

  void step(Step& step) override {
    const at::Tensor logits = layers_(step.input).flatten(0, 1);
    step.minimize(at::cross_entropy_loss(logits, step.target.flatten(), {}, at::Reduction::Mean, padding,
                                         step.training ? smoothing_ : 0));
  }

  void after_update(const std::string& /*optimizer*/) override {
    bytes_->weight.clamp_(-keys_["largest"].number(), keys_["largest"].number());
  }

  void set_hyperparameter(const std::string& /*key*/, double value) override { smoothing_ = value; }

  void summarize(const Summary& summary, const MetricSink& sink) const override {
    sink.put("perplexity", std::exp(summary.means.at("loss")));
  }

  /// The likeliest byte after each line.
  at::Tensor predict(const Batch& batch, const std::string& /*output*/) override {
    const at::Tensor last = batch.target.ne(padding).sum(1, true) - 1;
    return layers_(batch.input).argmax(2).gather(1, last);
  }

 private:
  Value keys_;
  double smoothing_;
  nn::Embedding bytes_ = nullptr;
  nn::Embedding places_ = nullptr;
  Layers layers_;
};

}  // namespace

ENGINE_TORCH_MODEL(Transformer, "char_transformer", "Predicts the next byte of a line of text")
