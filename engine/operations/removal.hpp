#pragma once

#include "submission/plugin_catalog.hpp"
#include "sweeps/lookup.hpp"

namespace engine {

/// Deletes runs and sweeps that are not under way, with all that only they needed.
class Removal {
 public:
  Removal(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps, PluginCatalog& plugins)
      : loop_(loop), storage_(storage), runs_(runs), sweeps_(sweeps), plugins_(plugins) {}

  /// All or none. `ids` has the sweeps' trials too.
  Task<> remove(std::vector<SweepPtr> sweeps, std::vector<RunId> ids);

 private:
  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  PluginCatalog& plugins_;
};

}  // namespace engine
