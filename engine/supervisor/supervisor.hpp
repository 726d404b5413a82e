#pragma once

#include "local/placement.hpp"
#include "operations/cleaning.hpp"
#include "operations/importing.hpp"
#include "operations/removal.hpp"
#include "operations/resuming.hpp"
#include "operations/stopping.hpp"
#include "submission/frozen_files.hpp"
#include "submission/submissions.hpp"

namespace engine {

/// All that the supervisor does to the world. `serve` gives it the real ones, and the simulation its own.
struct Effects {
  Loop& loop;
  Store& store;
  Launcher& launcher;
  MachineMonitor& machine;
  RunFolders& folders;
  EnvironmentStore& environments;
};

/// The parts of a supervisor, wired together. Each is handed only those above it, and none knows of this.
struct Supervisor {
  Supervisor(const Effects& its_effects, Config its_config, Inventory inventory, const fs::path& home,
             const PluginCopies& copies);

  /// Takes up what the store has, and adopts the workers that are alive. If there are any, or it comes `after_a_crash`,
  /// the queue and the sweeps carry on. Otherwise they are paused.
  Task<> recover(bool after_a_crash);

  Effects effects;
  Config config;
  DescriptorBudget descriptors;
  Storage storage{effects.loop, effects.store};
  Footprints footprints{storage};
  Runs runs{effects.loop, storage, effects.folders, config};
  Dispatcher dispatcher{effects.loop, runs, config};

  DeviceLedger ledger;
  RunMonitor monitor{effects.loop, runs, dispatcher, ledger, effects.machine};
  LocalPlacement local;

  Sweeps sweeps{effects.loop, storage, runs};
  Lookup lookup{effects.loop, storage, runs, sweeps};

  Preflight preflight;
  PluginCatalog plugins;
  Checker checker{effects.loop, runs, dispatcher, lookup, plugins, preflight};
  EnvironmentStore& environments = effects.environments;
  SpareCopies spare_copies{effects.loop, runs, sweeps};
  Submissions submissions{effects.loop, storage, runs, sweeps, dispatcher, environments};

  Dependencies dependencies{effects.loop, storage, runs, sweeps, lookup, dispatcher, checker};
  Stopping stopping{runs, sweeps, dispatcher};
  Settings settings{storage, runs, sweeps, checker, plugins};
  Resuming resuming{effects.loop, storage, runs, sweeps, dispatcher, checker, settings, environments};
  Removal removal{effects.loop, storage, runs, sweeps, plugins, dependencies};
  Cleaning cleaning{effects.loop, storage, runs, sweeps, lookup, plugins, submissions};
  Importing importing{effects.loop, storage, runs, sweeps, plugins, dependencies};
};

}  // namespace engine
