#pragma once

#include "run/scorer.hpp"
#include "search/promoter.hpp"
#include "study/point.hpp"
#include "study/sweep_config.hpp"

namespace engine {

/// For a run that completed without ever reporting `monitor`, which may be "", or what `goals` name. Otherwise "".
std::string missing_metric(const RunRecord& run, const std::string& monitor, const Goals& goals);

/// What a sweep has learnt from its runs. Little that is done for each run takes longer as they add up.
class Study {
 public:
  explicit Study(std::shared_ptr<const SweepConfig> config, std::vector<Lesson> lessons = {});

  /// Takes in how a run of the sweep stands now.
  void note(const RunRecord& run);
  /// The same for a stored record, unless a fresher one has been noted. `curve` is for the pruner.
  void recall(const RunRecord& run, const std::vector<EpochRecord>& curve);
  void forget(const RunRecord& run);

  // Call these two only while no chooser is running.
  void mark_tried(const search::Point& point);
  /// Takes up a config with another space. Only the points of the entries then count as tried.
  void change_space(std::shared_ptr<const SweepConfig> config);
  bool has_tried(const search::Point& point) const { return tried_.contains(point); }
  /// Nothing if there are more than a sweep can try.
  std::optional<int64_t> untried() const;

  /// By the point's number, from 1.
  const std::map<int64_t, PointResult>& entries() const { return entries_; }
  int64_t points_under_way() const;
  /// Points' numbers, best first.
  std::vector<int64_t> leaders(size_t most) const;
  /// The best point by the first objective, if any can win.
  std::optional<int64_t> winner() const;
  /// The Pareto front, in that order: of the points that stand as the winner does, those that none of them dominates.
  std::vector<int64_t> front() const;
  search::Scores scores_of(const PointResult& entry) const {
    return settings().goals.scores(entry.mean, entry.figures);
  }

  /// What its runs have trained. Each that has ended counts for at least an epoch.
  struct Spending {
    int64_t epochs = 0;
    Seconds seconds{};
  };
  const Spending& spent() const { return spent_; }
  struct Length {
    int64_t epochs = 0;
    int64_t reports = 0;  ///< of the monitor, in the first fit
  };
  /// Of a trial that is not pruned: as planned until one has completed, since they may stop early.
  Length length() const;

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

  // pruning.cpp
  struct Verdict {
    std::string message;     ///< "" if it goes on
    bool may_go_on = false;  ///< later
  };
  /// After a run's report has been noted. A point is judged once at each, by the first of its repeats to get there, so
  /// that either all of them go on or none does.
  Verdict judge(const RunRecord& run, const EpochRecord& report, bool is_last, bool can_wait, search::Outlook outlook);
  /// A pruned run whose turn has come.
  std::optional<RunId> next_to_resume(search::Outlook outlook) const;
  /// Runs that the end of a budget has made finish, and that could go on.
  const std::set<RunId>& cut_short() const { return cut_short_; }
  /// Those, and all that have been set aside.
  std::vector<RunId> all_waiting() const;
  /// One that has already done better than the winner, or than none.
  std::optional<RunId> waiting_leader() const;

  // history.cpp
  /// The function that chooses the next point. It may run on another thread while runs are noted.
  std::function<search::Point()> chooser(int64_t number, const search::Point& previous,
                                         std::vector<search::Lead> leads = {}) const;
  /// Scores that can be compared. A pruned point's is an early one, so if there are any, all are taken as early.
  struct Comparison {
    search::History observations;
    std::optional<int64_t> reports;  ///< of the monitor, that each score is the best of
  };
  Comparison compare() const;
  /// For a sweep over `axes` that is to learn from this one.
  Lesson lesson_for(const std::vector<Axis>& axes) const;

 private:
  using Rank = std::tuple<TrialStatus, double, int64_t>;
  const SweepSettings& settings() const { return config_->settings(); }
  void update(int64_t number, const std::function<void(PointResult&)>& change);
  void follow_monitor(const RunRecord& run);

  // pruning.cpp
  void reset_pruner();
  /// `run` is as it stood at that report.
  std::optional<search::Verdict> tell_pruner(const RunRecord& run, const EpochRecord& report);
  void replay(const RunRecord& run, const std::vector<EpochRecord>& curve);
  void tell_promoter(int64_t number);

  // history.cpp
  search::Observation observation_of(const PointResult& entry) const;
  std::set<int64_t> shown(size_t best, size_t latest) const;

  std::shared_ptr<const SweepConfig> config_;
  std::vector<Lesson> lessons_;
  std::string monitor_;
  std::string mode_;
  std::string why_unscored_;
  bool has_finisher_ = false;
  std::map<std::string, bool> was_used_;  ///< by swept key
  std::optional<search::Pruner> pruner_;
  search::Promoter promoter_;
  Spending spent_;
  Length longest_;
  Length planned_;
  std::map<int64_t, PointResult> entries_;
  std::set<Rank> ranking_;
  std::set<RunId> cut_short_;
  std::set<search::Point> tried_;
  int64_t tried_inside_ = 0;  ///< the space
};

/// What a trial counts for against sweep.epochs.
int64_t epochs_charged(const Trial& trial);

}  // namespace engine
