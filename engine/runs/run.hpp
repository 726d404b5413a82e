#pragma once

#include <memory>

#include "experiment/experiment.hpp"
#include "os/process.hpp"
#include "protocol/worker_messages.hpp"

namespace engine {

class Attempt;

/// A run that the supervisor has in hand.
struct Run {
  RunRecord record;
  RunSpec spec;
  Resources resources;
  /// Never stored, since it holds secrets. A run that has none cannot start until it is resumed.
  std::shared_ptr<const Environment> environment;
  std::shared_ptr<Attempt> attempt;
  MemoryProfile profile;               ///< of a probe that has ended
  bool is_judged = false;              ///< its worker waits after each report, for a pruner
  bool removed = false;                ///< while a command was waiting with it in hand
  std::vector<std::string> failed_on;  ///< cards that may be to blame for its failing to start
  bool has_missed_card = false;        ///< which it had lent, and came to unasked
  int64_t resumed_at_step = 0;
  int setbacks = 0;  ///< jobs in a row that Slurm ended, since it last resumed further on

  /// Nobody asked for that pause, so by default it must leave no trace on the result.
  bool is_preemptible() const {
    return spec.abilities.saves && resources.preemptible.value_or(spec.abilities.resumes_exactly);
  }
  bool may_lend_card() const { return !resources.memory && !resources.exclusive && !has_missed_card; }
  bool is_settled() const { return !is_active(record.state) && !record.process && !record.job.is_live; }
};
using RunPtr = std::shared_ptr<Run>;

/// Hears what happens to runs. By then the record has changed, and the change is on its way to the store.
class RunListener {
 public:
  virtual ~RunListener() = default;

  /// Anything that is stored: it was submitted, has moved, or has a new process, job or reservation.
  virtual void on_changed(const Run&) {}
  /// To another state. This follows on_changed.
  virtual void on_moved(Run&) {}
  virtual void on_removed(const Run&) {}
  /// The reason why it waits has changed.
  virtual void on_waiting(const Run&) {}
  virtual void on_progress(const Run&, const wire::Progress&) {}
  virtual void on_reported(const Run&, const wire::Reported&) {}
  /// Its plugins have something to say.
  virtual void on_notice(const Run&, const wire::Happened&) {}
  /// Its worker has exited, and it is about to move.
  virtual void on_exited(Run&, const wire::Ended&) {}
};

}  // namespace engine
