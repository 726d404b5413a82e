#include "supervisor/supervisor.hpp"

namespace engine {

Supervisor::Supervisor(const Effects& its_effects, Config its_config, Inventory inventory, const fs::path& home,
                       const PluginCopies& copies)
    : effects(its_effects),
      config(std::move(its_config)),
      ledger(runs, std::move(inventory)),
      local({effects.loop, config, runs, footprints, ledger, monitor, effects.machine, effects.launcher, copies},
            storage, descriptors),
      preflight(effects.loop, config, effects.launcher, home),
      plugins(effects.loop, preflight, copies),
      environments(home) {
  dispatcher.add("local", local);
  runs.add_listener(dispatcher);
  runs.add_listener(local);
  runs.add_listener(sweeps);
}

Task<> Supervisor::recover() {
  std::vector<RunRecord> unsettled;
  std::vector<SweepRecord> under_way;
  co_await storage.read([&](Database& database) {
    runs.last_id = database.counter("run");
    runs.last_submission = database.counter("submission");
    sweeps.last_id = database.counter("sweep");
    unsettled = database.unsettled_runs();
    under_way = database.sweeps_in(State::running);
  });
  co_await footprints.load();
  co_await local.load_disabled();
  const std::string message = "The supervisor ended while this was under way. `engine resume --all` continues it.";
  // Nothing may start while the runs are being loaded.
  dispatcher.is_closed = true;
  for (const SweepRecord& record : under_way) {
    const SweepPtr sweep = co_await sweeps.load(record.id);
    sweeps.move(sweep, State::paused, Reason::interrupted, message);
  }
  for (const RunRecord& record : unsettled) {
    const RunPtr run = co_await runs.load(record.id);
    if (is_active(record.state))
      runs.move(run, run->spec.is_probe ? Transition::stop : Transition::pause, Reason::interrupted, message);
  }
  // Only now, or a job whose run was not yet loaded would be taken for nobody's.
  for (const auto& [id, run] : std::map(runs.active())) {
    for (const auto& [launcher, placement] : dispatcher.placements()) placement->recover(*run);
    runs.save(run);
  }
  dispatcher.is_closed = false;
}

}  // namespace engine
