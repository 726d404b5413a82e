#pragma once

#include <engine_sdk/value.hpp>
#include <map>
#include <optional>
#include <regex>

namespace command {

using Metrics = std::map<std::string, double>;

/// Finds epochs in what a program prints. One ends when every pattern has matched since the last.
class MetricPatterns {
 public:
  explicit MetricPatterns(const engine_sdk::Value& table);

  bool empty() const { return patterns_.empty(); }
  /// The metrics of the epoch that this line completes, if it does.
  std::optional<Metrics> read(const std::string& line);
  /// What has matched since the last epoch.
  const Metrics& found() const { return found_; }
  /// The names of those that have not, with commas.
  std::string missing() const;

 private:
  std::map<std::string, std::regex> patterns_;
  Metrics found_;
};

}  // namespace command
