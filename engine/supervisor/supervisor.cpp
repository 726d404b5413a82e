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
      plugins(effects.loop, preflight, copies) {
  dispatcher.add("local", local);
  runs.add_listener(dispatcher);
  runs.add_listener(local);
  runs.add_listener(sweeps);
  runs.add_listener(spare_copies);
  runs.add_listener(dependencies);
  sweeps.add_listener(dependencies);
}

}  // namespace engine
