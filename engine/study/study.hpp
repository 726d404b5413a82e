#pragma once

#include "run/scorer.hpp"
#include "study/point.hpp"
#include "study/sweep_config.hpp"

namespace engine {

/// For a run that completed without ever reporting `monitor`, which may be "". Otherwise "".
std::string missing_metric(const RunRecord& run, const std::string& monitor);

/// What a sweep has learnt from its runs. Nothing that is done for each run takes longer as they add up.
class Study {
 public:
  explicit Study(const SweepConfig& config)
      : settings_(config.settings()), space_(config.space()), monitor_(settings_.monitor) {
    mode_ = settings_.mode == "auto" ? mode_of(monitor_, {}).value_or("min") : settings_.mode;
    if (settings_.pruner) pruner_.emplace(*settings_.pruner);
  }

  /// Takes in how a run of the sweep stands now.
  void note(const RunRecord& run);
  /// The same for a stored record, unless a fresher one has been noted. `curve` is for the pruner.
  void recall(const RunRecord& run, const std::vector<EpochRecord>& curve);
  void forget(const RunRecord& run);

  /// After a run's report has been noted: why its point is pruned, or "". A point is judged once at each, by the first
  /// of its repeats to get there, so that either all of them go on or none does.
  std::string judge(const RunRecord& run, const EpochRecord& report, bool is_last);

  /// The function that chooses the next point. It may run on another thread while runs are noted.
  std::function<search::Point()> chooser(int64_t number, const search::Point& previous,
                                         std::vector<search::Lead> leads = {}) const;
  /// Call it only while no chooser is running.
  void mark_tried(const search::Point& point) { tried_.insert(point); }

  /// By the point's number, from 1.
  const std::map<int64_t, PointResult>& entries() const { return entries_; }
  /// Points' numbers, best first.
  std::vector<int64_t> leaders(size_t most) const;
  /// The best point, if any can win.
  std::optional<int64_t> winner() const;

  /// Scores that can be compared. A pruned point's is an early one, so if there are any, all are taken as early.
  struct Comparison {
    std::vector<search::Observation> observations;
    std::optional<int64_t> reports;  ///< of the monitor, that each score is the best of
  };
  Comparison compare() const;

  /// Why the latest trial that ended without a score has none, or "".
  const std::string& why_unscored() const { return why_unscored_; }
  /// A swept key that no trial has used, though some have ended; or "".
  std::string unused_key() const;
  /// Whether repeats of that run's point, which were not given their seeds, have come out the same.
  bool has_identical_repeats(const RunRecord& run) const;

  const std::string& monitor() const { return monitor_; }
  /// "min" or "max".
  const std::string& mode() const { return mode_; }
  /// A loss as the metric, or the reverse.
  double signed_as_metric(double loss) const { return mode() == "max" ? -loss : loss; }

 private:
  using Rank = std::tuple<TrialStatus, double, int64_t>;
  void update(int64_t number, const std::function<void(PointResult&)>& change);
  void follow_monitor(const RunRecord& run);
  std::optional<search::Pruner::Verdict> tell_pruner(int64_t number, const EpochRecord& report, double lowest);

  SweepSettings settings_;
  search::Space space_;
  std::string monitor_;
  std::string mode_;
  std::string why_unscored_;
  bool has_finisher_ = false;
  std::map<std::string, bool> was_used_;  ///< by swept key
  std::optional<search::Pruner> pruner_;
  std::map<int64_t, PointResult> entries_;
  std::set<Rank> ranking_;
  std::set<search::Point> tried_;
};

}  // namespace engine
