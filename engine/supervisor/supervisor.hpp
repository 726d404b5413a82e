#pragma once

#include "devices/inventory.hpp"
#include "home/home.hpp"
#include "launch/launcher.hpp"
#include "store/store.hpp"
#include "supervisor/dispatcher.hpp"
#include "supervisor/memory_watch.hpp"
#include "supervisor/plugin_catalog.hpp"
#include "supervisor/runs.hpp"
#include "supervisor/server.hpp"
#include "supervisor/sweeps.hpp"

namespace engine {

/// The parts of the supervisor, each of which reaches the others through this. All run on the one loop.
struct Supervisor {
  Supervisor(const Home& its_home, bool stays);

  /// Runs `job` on the store's thread, after every earlier write.
  Task<> read(Store::Job job);
  Task<> until_committed();

  /// Takes up any change to config.toml. Throws if it is wrong, and keeps the old settings.
  void reload_config();

  bool is_idle() const { return runs.active().empty() && !sweeps.any_running(); }

  Home home;
  Loop loop;
  std::string config_stamp;
  Config config;
  Nvml nvml;
  Inventory inventory;
  std::unique_ptr<Store> store;
  std::unique_ptr<Launcher> launcher;
  /// Notified whenever a run or a sweep changes state, or a process leaves.
  Signal changed{loop};
  bool shutting_down = false;

  PluginCatalog plugins{*this};
  Runs runs{*this};
  Sweeps sweeps{*this};
  Dispatcher dispatcher{*this};
  MemoryWatch memory{*this};
  Server server;
};

}  // namespace engine
