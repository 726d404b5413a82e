#pragma once

#include "operations/dependencies.hpp"
#include "protocol/control.hpp"
#include "runs/record_file.hpp"
#include "submission/plugin_catalog.hpp"
#include "sweeps/sweeps.hpp"

namespace engine {

struct Imported {
  std::vector<RunId> runs;     ///< new here
  std::vector<RunId> updated;  ///< here already, but the folder has moved or holds more
  std::vector<RunId> unchanged;
  std::vector<std::string> sweeps;  ///< new here
  std::vector<std::string> refusals;
  std::vector<json::object> renumbered;  ///< the `id` and `folder` of each run whose old id was taken
};
BOOST_DESCRIBE_STRUCT(Imported, (), (runs, updated, unchanged, sweeps, refusals, renumbered))

/// Takes runs, with their sweeps, from their folders into the database. The folders stay where they are.
class Importing {
 public:
  Importing(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps, PluginCatalog& plugins,
            Dependencies& dependencies)
      : loop_(loop), storage_(storage), runs_(runs), sweeps_(sweeps), plugins_(plugins), dependencies_(dependencies) {}

  /// Each of `folders` is a run's, or holds runs' folders.
  Task<Imported> import(std::vector<fs::path> folders, control::Caller caller);

 private:
  class Batch;

  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  PluginCatalog& plugins_;
  Dependencies& dependencies_;
  bool is_busy_ = false;
};

}  // namespace engine
