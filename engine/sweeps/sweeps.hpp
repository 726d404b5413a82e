#pragma once

#include <set>

#include "runs/runs.hpp"
#include "study/skipped_training.hpp"
#include "study/study.hpp"

namespace engine {

struct Sweep {
  Sweep(Loop& loop, SweepRecord its_record, SweepSpec its_spec);

  SweepRecord record;
  SweepSpec spec;
  std::shared_ptr<const SweepConfig> config;
  Study study;
  SkippedTraining skipped_training;
  // These two are there while it runs.
  Descriptions descriptions;
  std::shared_ptr<const Environment> environment;

  std::set<RunId> active_trials;
  std::set<RunId> trials_with_jobs;  ///< on a cluster, some of which may have been stopped already
  bool is_loading = false;
  bool has_resumable_trials = false;  ///< a script shows that only once it trains
  bool making_a_trial = false;
  /// When `record.seconds` was last brought up to date. The clock starts when a trial does.
  std::optional<Clock::time_point> timed_until;
  Alarm deadline;

  bool is_waiting() const {
    return record.state == State::running && record.prerequisites.are_awaited && record.closing.empty();
  }
  bool is_settled() const {
    return record.state != State::running && active_trials.empty() && !making_a_trial && trials_with_jobs.empty();
  }
};
using SweepPtr = std::shared_ptr<Sweep>;

/// Hears that a sweep's record has changed, and is on its way to the store.
class SweepListener {
 public:
  virtual ~SweepListener() = default;
  virtual void on_saved(const SweepPtr& sweep) = 0;
};

/// Makes each sweep's trials, one ahead of the scheduler, prunes them, and ends the sweep when they are done.
class Sweeps final : public RunListener {
 public:
  Sweeps(Loop& loop, Storage& storage, Runs& runs) : loop_(loop), storage_(storage), runs_(runs) {}

  void add_listener(SweepListener& listener) { listeners_.push_back(&listener); }

  /// Null if there is no such sweep.
  Task<SweepPtr> load(SweepId id);
  /// Null if it has not been needed since the supervisor started.
  SweepPtr find(SweepId id) const;
  const std::map<SweepId, SweepPtr>& loaded() const { return sweeps_; }
  bool any_running() const;

  /// Starts one. It gets its id and its time here.
  SweepId add(SweepRecord record, SweepSpec spec, Descriptions descriptions,
              std::shared_ptr<const Environment> environment);
  void remove(SweepId id);
  /// For one that is not under way, and whose trials have changed in the store.
  void unload(SweepId id) { sweeps_.erase(id); }
  /// For one that an earlier supervisor left running. It makes no trial between these two, which is the time to find
  /// its descriptions.
  static void hold(const SweepPtr& sweep) { sweep->making_a_trial = true; }
  void carry_on(const SweepPtr& sweep);
  /// Trials are left to the caller.
  void move(const SweepPtr& sweep, State state, const AnyReason& reason, const std::string& message);
  void save(const SweepPtr& sweep);
  /// Takes up a config that ranks as the last did. If its space differs, no trial may be in the making.
  void reconfigure(const SweepPtr& sweep, std::shared_ptr<const SweepConfig> config);
  /// The same, for one that is to go on under other budgets.
  void rebudget(const SweepPtr& sweep, std::shared_ptr<const SweepConfig> config);
  /// It makes no more trials. Those under way finish their epochs, and then it ends.
  void close(const SweepPtr& sweep, const AnyReason& reason);
  /// For one whose trials have all ended: it completes, if it has a winner.
  void conclude(const SweepPtr& sweep);

  /// Ranks one that is not under way by the `monitor` and `mode` of `amended`, from its trials' stored metrics. It must
  /// have its descriptions.
  Task<> rerank(SweepPtr sweep, std::shared_ptr<const SweepConfig> amended);

  /// As public_noise gives it.
  Task<json::value> noise_in(SweepPtr sweep);

  /// `stored`, or the same sweep's record with the time that it has taken until now.
  const SweepRecord& freshest(const SweepRecord& stored) const;

  /// By id, as they stand now.
  Task<std::vector<RunRecord>> trials_of(SweepId sweep);

  // A trial's sweep must have been loaded for it to hear of these.
  void on_changed(const Run& trial) override;
  void on_moved(Run& trial) override;
  void on_removed(const Run& trial) override;
  void on_reported(const Run& trial, const wire::Reported& reported) override;
  void on_exited(Run& trial, const wire::Ended& ended) override;

  int64_t last_id = 0;

 private:
  SweepPtr sweep_of(const Run& trial) const { return trial.record.sweep ? find(*trial.record.sweep) : nullptr; }
  bool is_judged(const Run& trial) const;
  void halt_if_faulty(const SweepPtr& sweep, const RunRecord& run);
  void keep_time(Sweep& sweep) const;
  /// With that many trials more than are running.
  search::Outlook outlook(Sweep& sweep, int64_t more) const;

  // advancing.cpp
  Task<> advance(SweepPtr sweep);
  bool has_room(const Sweep& sweep) const;
  Task<> make_trial(SweepPtr sweep);
  Task<> resume_trial(SweepPtr sweep, RunId id);

  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  std::map<SweepId, SweepPtr> sweeps_;
  std::vector<SweepListener*> listeners_;
};

}  // namespace engine
