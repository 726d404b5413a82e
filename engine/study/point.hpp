#pragma once

#include <cmath>

#include "run/record.hpp"
#include "search/space.hpp"

namespace engine {

/// What a sweep remembers of one of its runs.
struct Trial {
  State state = State::queued;
  bool is_infeasible = false;
  bool diverged = false;
  double loss = NAN;  ///< the monitored metric at the best epoch, negated if it should rise
  int64_t best_epoch = 0;
  int64_t epochs = 0;
  std::string unseeded_result;  ///< all its metrics, if it completed and its repeat's seed never reached it
};

/// In the order of the leaderboard. Only the first two can win.
enum class TrialStatus {
  completed,
  partial,  ///< some of its repeats completed, and the others were stopped or crashed
  running,
  pruned,
  stopped,
  failed,
  diverged,
  infeasible
};
BOOST_DESCRIBE_ENUM(TrialStatus, completed, partial, running, pruned, stopped, failed, diverged, infeasible)

/// A point, and its runs.
struct PointResult {
  search::Point point;
  std::map<RunId, Trial> trials;
  std::string pruned_because;
  // Under a pruner, from the first of its repeats to make each report of the monitor.
  int64_t last_report = 0;  ///< that had the monitor, by its number among all the run's reports
  int64_t fit = 0;          ///< that that was of
  int64_t reports_in_fit = 0;
  int64_t reports_spared = 0;  ///< of those, before min_epochs
  std::vector<double> lowest;  ///< the loss so far, at each

  // Worked out from those by `assess`.
  TrialStatus status = TrialStatus::running;
  std::vector<RunId> counted;  ///< the runs whose losses make the mean
  double mean = NAN;
  double deviation = 0;

  void assess(int64_t repeats);
  bool can_win() const { return status <= TrialStatus::partial; }
  /// Its remaining repeats would tell nothing more.
  bool is_hopeless() const { return status == TrialStatus::pruned || status >= TrialStatus::diverged; }
};

}  // namespace engine
