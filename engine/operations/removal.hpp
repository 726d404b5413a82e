#pragma once

#include "operations/dependencies.hpp"

namespace engine {

/// Deletes runs and sweeps that are not under way, with all that only they needed.
class Removal {
 public:
  Removal(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps, PluginCatalog& plugins,
          const Dependencies& dependencies)
      : loop_(loop), storage_(storage), runs_(runs), sweeps_(sweeps), plugins_(plugins), dependencies_(dependencies) {}

  /// All or none. `ids` has the sweeps' trials too.
  Task<> remove(std::vector<SweepPtr> sweeps, std::vector<RunId> ids);

 private:
  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  PluginCatalog& plugins_;
  const Dependencies& dependencies_;
};

}  // namespace engine
