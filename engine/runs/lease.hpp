#pragma once

#include "loop/loop.hpp"
#include "runs/outcome.hpp"

namespace engine {

/// The devices and memory that one attempt has: a Reservation on this machine, or an Allocation on Slurm.
class ResourceLease {
 public:
  virtual ~ResourceLease() = default;

  virtual std::vector<std::string> devices() const = 0;
  /// "on cpu, with 1 GiB".
  virtual std::string description() const = 0;
  /// Fills in the job's plugins, devices and limits, and starts its worker.
  virtual std::shared_ptr<Worker> launch(wire::Job job, WorkerEvents events) = 0;

  /// For a lease that stands for one which an earlier supervisor gave.
  virtual std::shared_ptr<Worker> adopt(WorkerEvents events) = 0;

  virtual void on_started(int /*pid*/) {}
  /// The worker is given its job once this is over.
  virtual Task<> await_room() { co_return; }
  virtual void on(const wire::Rejoined& /*rejoined*/) {}
  virtual void on(const wire::CardUse& /*use*/) {}
  virtual void on(const wire::Progress& progress) = 0;
  /// The worker may be standing still until these two have answered it.
  virtual void on(const wire::Measured& measured) = 0;
  virtual void on(const wire::Grow& grow) = 0;
  virtual void note_eviction(Footprint excess) = 0;

  /// The attempt is over. Only a healthy one's peak corrects the record.
  virtual void close(bool healthy) = 0;
  /// For a run that ran out: another program may have moved in since the last look, and be the whole cause.
  virtual Task<> look_again() { co_return; }
  /// A run that has failed may be given another try, where its device could be to blame.
  virtual AttemptOutcome after_failing(AttemptOutcome outcome) { return outcome; }
  /// The verdict on a run that ran out, or was evicted if there is no `shortage`. Notes what to ask for next.
  virtual AttemptOutcome after_running_out(const std::optional<wire::Shortage>& shortage) = 0;
};

}  // namespace engine
