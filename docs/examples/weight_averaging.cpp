// Stochastic weight averaging: the final weights are the mean of those at the ends of the last epochs.
#include <algorithm>
#include <engine_sdk/callback.hpp>

using namespace engine_sdk;

class WeightAveraging {
 public:
  static Params options() {
    return {param::integer("from_epoch", "The first that counts").within("[1, inf)").or_else("1")};
  }

  WeightAveraging(Host host, const Value& options) : host_(host), first_(options["from_epoch"].integer()) {}

  void on_epoch_end() {
    if (host_.run().epoch + 1 < first_) return;
    ++count_;
    size_t at = 0;
    for (Weight& weight : host_.get_weights()) {
      mean_.resize(std::max(mean_.size(), at + weight.floats().size()));
      for (const float value : weight.floats()) {
        mean_[at] += (value - mean_[at]) / static_cast<float>(count_);
        ++at;
      }
    }
  }

  void on_train_end(const engine_stop& ending) {
    if (ending.outcome != ENGINE_FINISH || count_ == 0) return;
    std::vector<Weight> weights = host_.get_weights();
    size_t at = 0;
    for (Weight& weight : weights) {
      for (float& value : weight.floats()) value = mean_.at(at++);
    }
    host_.set_weights(weights);
  }

  void on_weights_saved(const std::string& path) const {
    host_.record_event("averaged", path + " has the mean of " + std::to_string(count_) + " epochs.");
  }

  void save(const Writer& writer) const {
    writer.value("count", count_);
    writer.text("mean", {reinterpret_cast<const char*>(mean_.data()), mean_.size() * sizeof(float)});
  }

  void load(const Reader& reader) {
    reader.value("count", count_);
    const std::string_view bytes = reader.text("mean");
    mean_.resize(bytes.size() / sizeof(float));
    std::ranges::copy(bytes, reinterpret_cast<char*>(mean_.data()));
  }

 private:
  Host host_;
  int64_t first_;
  int64_t count_ = 0;
  std::vector<float> mean_;
};

ENGINE_CALLBACK(WeightAveraging, "weight_averaging", "Ends with the mean of the last epochs' weights")
