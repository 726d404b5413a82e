#pragma once

#include <engine_sdk/value.hpp>
#include <map>

#include "printed_line.hpp"

namespace command {

using Metrics = std::map<std::string, double>;

/// Finds metrics in a line that a program has printed.
class MetricPatterns {
 public:
  explicit MetricPatterns(const engine_sdk::Value& table);

  /// Finds those names as people print them: "val_loss=0.3", "Val loss: 0.3", "'val/loss': 0.3".
  explicit MetricPatterns(const std::vector<std::string>& names);

  bool empty() const { return patterns_.empty(); }
  std::vector<std::string> names() const;

  Metrics read(const std::string& line);

  /// The first number that could not be read for certain, as a sentence; or "".
  const std::string& misreading() const { return misreading_; }
  /// For a metric that was never read: what came closest, as a sentence; or "".
  const std::string& near_miss(const std::string& name) const { return patterns_.at(name).near_miss; }

 private:
  struct Pattern {
    Regex regex;
    bool takes_last = false;  ///< of a line's matches
    std::string near_miss;
  };
  struct Reading {
    double value = 0;
    size_t match_begin = 0;
    std::pair<const PrintedLine*, size_t> place;  ///< of the number
  };

  std::optional<Reading> read(const std::string& name, Pattern& pattern, const PrintedLine& line,
                              const std::string& shown);

  std::map<std::string, Pattern> patterns_;
  std::string misreading_;
  bool reads_fractions_ = false;  ///< as in "Accuracy: 482/600". A pattern of the user's says what it takes
};

}  // namespace command
