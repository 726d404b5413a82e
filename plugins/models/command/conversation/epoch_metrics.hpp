#pragma once

#include <engine_sdk/model.hpp>
#include <map>

namespace command {

/// The metrics of the epoch under way.
class EpochMetrics {
 public:
  void clear() { means_.clear(); }
  void set(const std::string& name, double value) { mean_of(name) = {value, 1}; }

  void add_sample(const std::string& name, double value) {
    Mean& mean = mean_of(name);
    mean.sum += value;
    ++mean.count;
  }

  bool empty() const { return means_.empty(); }

  std::map<std::string, double> values() const {
    std::map<std::string, double> values;
    for (const auto& [name, mean] : means_) values[name] = mean.sum / mean.count;
    return values;
  }

  void report(const engine_sdk::MetricSink& sink) const {
    for (const auto& [name, mean] : means_) sink.put(name, mean.sum / mean.count);
  }

  void save(const engine_sdk::Writer& writer) const {
    for (const auto& [name, mean] : means_) writer.value(std::string(prefix) + name, mean);
  }

  void load(const engine_sdk::Reader& reader) {
    for (const engine_array* array : reader.arrays()) {
      const std::string name = array->name;
      if (name.starts_with(prefix)) reader.value(name, means_[name.substr(prefix.size())]);
    }
  }

 private:
  struct Mean {
    double sum = 0;
    double count = 0;
  };

  /// The engine has the same limit, but may not ask for the metrics until the epoch's end.
  Mean& mean_of(const std::string& name) {
    if (means_.size() == 1000 && !means_.contains(name))
      throw engine_sdk::Error("an epoch cannot have more than 1000 metrics");
    return means_[name];
  }

  static constexpr std::string_view prefix = "command/metrics/";
  std::map<std::string, Mean> means_;
};

}  // namespace command
