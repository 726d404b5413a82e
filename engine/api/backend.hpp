#pragma once

#include "local/placement.hpp"
#include "operations/cleaning.hpp"
#include "operations/end_hooks.hpp"
#include "operations/importing.hpp"
#include "operations/record_files.hpp"
#include "operations/removal.hpp"
#include "operations/resuming.hpp"
#include "operations/stopping.hpp"
#include "submission/submissions.hpp"

namespace engine {

/// What requests are answered from.
struct Backend {
  Loop& loop;
  Storage& storage;
  Runs& runs;
  Sweeps& sweeps;
  Lookup& lookup;
  Dispatcher& dispatcher;
  Footprints& footprints;
  PluginCatalog& plugins;
  Checker& checker;
  Submissions& submissions;
  Stopping& stopping;
  Settings& settings;
  Resuming& resuming;
  Removal& removal;
  Cleaning& cleaning;
  Importing& importing;
  EndHooks& end_hooks;
  RecordFiles& record_files;
  LocalPlacement& local;
  const DeviceLedger& ledger;
  RunMonitor& monitor;
  fs::path probes_folder;
  /// Takes up any change to config.toml. Throws if it is wrong, and keeps the old settings.
  std::function<void()> reload_config;
};

}  // namespace engine
