#pragma once

#include <deque>
#include <set>

#include "patterns.hpp"

namespace command {

/// The number that a program gives an epoch, if it does, counted from 1.
using EpochLabel = std::optional<int64_t>;

/// Metrics that were printed together.
struct Report {
  enum class Place {
    within_epoch,
    ends_epoch,
    after_epoch  ///< and still a part of it; or before the first
  };

  Metrics metrics;
  Place place = Place::within_epoch;
  EpochLabel label;
};

/// Groups a watched program's metrics into reports, and those into epochs. No value is dropped: a report ends before a
/// metric would repeat. An epoch ends with the monitored metric, or when the program's own count moves on.
class Epochs {
 public:
  /// Without a `monitor`, an epoch ends when it has had all of `names`.
  Epochs(const std::vector<std::string>& names, std::string monitor)
      : names_(names.begin(), names.end()), monitor_(std::move(monitor)), expected_(names_) {}

  void add(const Metrics& metrics, EpochLabel label);
  /// For a validation that was made before any training.
  void add_baseline(const Metrics& metrics);
  /// A program whose checkpoint is older prints some of those epochs again. They are recorded once.
  void resume_after(int64_t epochs) { last_label_ = recorded_ = epochs; }
  /// The program has exited.
  void finish(bool has_succeeded);

  const std::string& monitor() const { return monitor_; }
  /// How often that metric has been printed.
  int64_t count(const std::string& name) const { return counts_.contains(name) ? counts_.at(name) : 0; }

  std::deque<Report> reports;

 private:
  void flush(bool ends_epoch);

  std::set<std::string> names_;
  std::string monitor_;
  std::map<std::string, int64_t> counts_;
  std::set<std::string> expected_;  ///< those that came with the monitor last time, and so are waited for
  Metrics pending_;
  int64_t recorded_ = 0;  ///< by earlier attempts, until this one has passed them

  // The epoch under way or, until another begins, the last one.
  std::set<std::string> in_epoch_;
  EpochLabel label_;
  int64_t last_label_ = 0;
  bool has_ended_ = false;
  bool goes_on_ = false;  ///< its label has come again since it ended
};

}  // namespace command
