#pragma once

#include <set>

#include "supervisor/runs.hpp"
#include "sweep/study.hpp"

namespace engine {

struct Sweep {
  Sweep(Loop& loop, SweepRecord its_record, SweepSpec its_spec);

  SweepRecord record;
  SweepSpec spec;
  std::shared_ptr<const Design> design;
  Study study;
  // These two are there while it runs.
  Descriptions descriptions;
  std::shared_ptr<const Environment> environment;

  std::set<RunId> active_trials;
  /// The largest footprint among its trials, by model of device.
  std::map<std::string, KnownFootprint> largest;
  int slurm_jobs = 0;  ///< of its trials, some of which may have been stopped already
  bool is_loading = false;
  bool making_a_trial = false;
  /// When `record.seconds` was last brought up to date. The clock starts when a trial does.
  std::optional<Clock::time_point> timed_until;
  Alarm deadline;

  bool is_settled() const {
    return record.state != State::running && active_trials.empty() && !making_a_trial && slurm_jobs == 0;
  }
};
using SweepPtr = std::shared_ptr<Sweep>;

/// Makes each sweep's trials, one ahead of the scheduler, prunes them, and ends the sweep when they are done.
class Sweeps {
 public:
  explicit Sweeps(Supervisor& supervisor) : supervisor_(supervisor) {}

  /// Null if there is no such sweep.
  Task<SweepPtr> load(SweepId id);
  /// Null if it has not been needed since the supervisor started.
  SweepPtr find(SweepId id) const;
  const std::map<SweepId, SweepPtr>& loaded() const { return sweeps_; }
  bool any_running() const;

  void add(const SweepPtr& sweep);
  void remove(SweepId id);
  /// Trials are left to the caller.
  void move(const SweepPtr& sweep, State state, const std::string& reason, const std::string& message);
  void save(const SweepPtr& sweep);
  /// Takes up a design over the same space.
  void redesign(const SweepPtr& sweep, std::shared_ptr<const Design> design);
  /// The same, for one that is to go on under other budgets.
  void rebudget(const SweepPtr& sweep, std::shared_ptr<const Design> design);
  /// It makes no more trials. Those under way finish their epochs, and then it ends.
  void close(const SweepPtr& sweep, const std::string& reason);
  /// For one whose trials have all ended: it completes, if it has a winner.
  void conclude(const SweepPtr& sweep);

  void on_trial_moved(const Run& trial);
  /// Its sweep must have been loaded, unless that is being removed too.
  void on_trial_removed(const Run& trial);
  /// Prunes the run's point if the report that it has just made calls for that.
  void on_report(const Run& trial, const EpochRecord& report, bool is_last);
  bool is_judged(const Run& trial) const;

  int64_t last_id = 0;

 private:
  SweepPtr sweep_of(const Run& trial) const { return trial.record.sweep ? find(*trial.record.sweep) : nullptr; }
  void halt_if_faulty(const SweepPtr& sweep, const RunRecord& run);
  Task<> advance(SweepPtr sweep);
  Task<> make_trial(SweepPtr sweep);
  bool wants_a_trial(const Sweep& sweep) const;

  Supervisor& supervisor_;
  std::map<SweepId, SweepPtr> sweeps_;
};

}  // namespace engine
