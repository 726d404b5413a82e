#pragma once

#include "operations/settings.hpp"
#include "sweeps/amendment.hpp"

namespace engine {

/// Puts runs back in the queue, and sets sweeps going again.
class Resuming {
 public:
  Resuming(Storage& storage, Runs& runs, Sweeps& sweeps, Dispatcher& dispatcher, Settings& settings)
      : storage_(storage), runs_(runs), sweeps_(sweeps), dispatcher_(dispatcher), settings_(settings) {}

  Task<Targets> everything_paused();
  /// All or none. If it `passes_over` those that cannot go on, it gives the reasons instead.
  Task<std::vector<std::string>> resume(Targets targets, std::vector<std::string> assignments, control::Caller caller,
                                        bool passes_over);

 private:
  Task<std::vector<RunPtr>> trials_to_resume(SweepPtr sweep, std::shared_ptr<const SweepConfig> config);

  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  Dispatcher& dispatcher_;
  Settings& settings_;
};

}  // namespace engine
