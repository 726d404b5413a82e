#pragma once

#include <set>

#include "supervisor/runs.hpp"
#include "sweep/grid.hpp"

namespace engine {

struct Sweep {
  SweepRecord record;
  SweepSpec spec;
  // These three are there while it runs.
  std::optional<Grid> grid;
  Descriptions descriptions;
  std::shared_ptr<const Environment> environment;

  std::set<RunId> active_trials;
  /// The largest footprint among its trials, by model of device.
  std::map<std::string, KnownFootprint> largest;
  bool making_a_trial = false;

  bool is_settled() const { return record.state != State::running && active_trials.empty() && !making_a_trial; }
};
using SweepPtr = std::shared_ptr<Sweep>;

/// Makes each sweep's trials, one ahead of the scheduler, and ends the sweep when they are done.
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
  void save(const Sweep& sweep);

  void on_trial_moved(const Run& trial);

  int64_t last_id = 0;

 private:
  Task<> advance(SweepPtr sweep);
  Task<> make_trial(SweepPtr sweep);
  bool wants_a_trial(const Sweep& sweep) const;

  Supervisor& supervisor_;
  std::map<SweepId, SweepPtr> sweeps_;
};

}  // namespace engine
