#pragma once

#include "run/record.hpp"

namespace engine {

/// "min" or "max": as a plugin declares it, or else as the name says. Nothing if neither tells.
std::optional<std::string> mode_of(const std::string& metric, const Directions& declared);

/// "lowest" or "highest".
std::string superlative(const std::string& mode);

/// Follows a run's reports, and keeps its score. Of several fits, that is the last one's that has the monitor.
class Scorer {
 public:
  /// `fit` is the resolved table. Without a `monitor` there, the best default among the metrics so far is taken.
  explicit Scorer(const json::value& fit, Directions declared = {});

  /// Whether it is the best so far. It may be the last report again, with more metrics.
  bool add(const EpochRecord& report);
  /// A script's final figures. The monitor among them is the score, whatever the reports had.
  void summarize(const json::object& summary);

  const Score& score() const { return score_; }
  size_t metric_count() const { return latest_.size(); }

 private:
  void monitor(const std::string& metric);
  void take_latest(const json::object& metrics);

  std::string mode_;
  Directions declared_;
  bool is_named_;
  Score score_;
  EpochRecord position_;  ///< of the last report
  std::map<std::string, double> latest_;
  std::vector<std::string> losses_;
};

}  // namespace engine
