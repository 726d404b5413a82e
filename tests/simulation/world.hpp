#pragma once

#include "simulation/store.hpp"
#include "simulation/worker.hpp"
#include "supervisor/supervisor.hpp"

namespace engine::simulation {

/// One life of the real supervisor.
struct Life {
  Life(Machine& machine, Database& database);

  SimulatedLoop loop;
  SimulatedStore store;
  Supervisor supervisor;
  bool is_ready = false;
  bool is_over = false;  ///< it has shut down in good order
  int commands_under_way = 0;
  int resumes_under_way = 0;
};

/// All that one schedule has.
struct World {
  explicit World(uint64_t seed) : timeline(seed), machine(timeline, static_cast<size_t>(timeline.between(1, 2))) {}

  Timeline timeline;
  Machine machine;
  Database database = database_in_memory();
  std::unique_ptr<Life> life;

  // What the operator has been told was submitted, and has not asked to remove.
  std::set<RunId> runs;
  std::set<SweepId> sweeps;
  std::set<SweepId> sweeps_cut_short;  ///< by a stop, or by the removal of a trial
  bool has_told_runs_to_leave = false;
};

/// How often each kind of thing happened, which shows that the schedules reach it.
using Tally = std::map<std::string, int64_t>;

/// Plays one schedule. Throws if it breaks a rule.
void play(uint64_t seed, Tally& tally);

}  // namespace engine::simulation
