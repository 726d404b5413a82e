#pragma once

#include <cmath>

#include "run/record.hpp"
#include "search/space.hpp"
#include "study/goals.hpp"

namespace engine {

/// What a sweep remembers of one of its runs.
struct Trial {
  State state = State::queued;
  bool is_infeasible = false;
  bool diverged = false;
  double loss = NAN;            ///< the monitored metric at the best epoch, negated if it should rise
  std::vector<double> figures;  ///< for Goals::names
  int64_t best_epoch = 0;
  int64_t epochs = 0;  ///< with one that it ended within
  Seconds seconds{};
  std::string cause;  ///< why it has no score
  bool is_cut_short = false;
  bool is_waiting = false;      ///< it has been pruned, and may yet go on
  std::string unseeded_result;  ///< all its metrics, if it completed and its repeat's seed never reached it
};

/// In the order of the leaderboard. Only the first two can win.
enum class TrialStatus {
  completed,
  partial,  ///< some of its repeats completed, and the others were stopped or crashed
  running,
  pruned,
  violated,  ///< it would be one of the first two, but for a constraint
  stopped,
  failed,
  diverged,
  infeasible
};
BOOST_DESCRIBE_ENUM(TrialStatus, completed, partial, running, pruned, violated, stopped, failed, diverged, infeasible)

/// A point, and its runs.
struct PointResult {
  json::object params;
  search::Point point;  ///< those, in the space as it now is
  std::map<RunId, Trial> trials;
  std::string pruned_because;
  // Under a pruner, from the first of its repeats to make each report of the monitor.
  int64_t last_report = 0;  ///< that had the monitor, by its number among all the run's reports
  int64_t fit = 0;          ///< that that was of
  int64_t reports_in_fit = 0;
  int64_t reports_spared = 0;  ///< of those, before min_epochs
  std::vector<double> lowest;  ///< the loss so far, at each
  struct Rung {
    search::Scores scores;
    double projected = 0;
  };
  std::vector<Rung> rungs;  ///< at reports 1, 2, 4 and so on of its first fit

  // Worked out from those by `assess`.
  TrialStatus status = TrialStatus::running;
  std::vector<RunId> counted;  ///< the runs whose losses make the mean
  double mean = NAN;
  double deviation = 0;
  std::vector<double> figures;  ///< their means

  void assess(int64_t repeats, const Goals& goals);
  bool can_win() const { return status <= TrialStatus::partial; }
  /// Its remaining repeats would tell nothing more.
  bool is_hopeless() const { return status == TrialStatus::pruned || status >= TrialStatus::diverged; }
};

}  // namespace engine
