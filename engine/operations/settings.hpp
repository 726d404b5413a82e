#pragma once

#include "submission/checker.hpp"
#include "sweeps/amendment.hpp"

namespace engine {

/// What some KEY=VALUE assignments would do to a run.
struct Amendment {
  json::object experiment;             ///< with the settings that are simply rewritten
  std::map<std::string, double> live;  ///< the hyperparameters, which change from the step at which they are set
  bool changes_length = false;
  bool changes_resources = false;
  std::vector<std::string> assignments;
};

/// Changes runs and sweeps that have been submitted: `engine set`, `engine send`, and the --set of `engine resume`.
class Settings {
 public:
  Settings(Storage& storage, Runs& runs, Sweeps& sweeps, Checker& checker, PluginCatalog& plugins)
      : storage_(storage), runs_(runs), sweeps_(sweeps), checker_(checker), plugins_(plugins) {}

  Task<> set(Targets targets, std::vector<std::string> assignments, control::Caller caller);
  /// Gives a command to a running run's callbacks.
  Task<> send(Targets targets, std::string name, json::object arguments);

  /// Throws a UsageError if a key cannot change. It changes nothing yet.
  Task<Amendment> amend(RunPtr run, std::vector<std::string> assignments, control::Caller caller, bool resuming);
  /// The same for a sweep, but that it gains any plugins that its new values name.
  Task<SweepAmendment> amend(SweepPtr sweep, std::vector<std::string> assignments, control::Caller caller);
  /// Gives the changes that it added.
  std::vector<Change> apply(const RunPtr& run, const Amendment& amendment);
  /// Makes sure of Sweep::descriptions.
  Task<> describe_plugins(SweepPtr sweep, Environment environment);

 private:
  Task<> set_run(RunPtr run, std::vector<std::string> assignments, control::Caller caller);
  Task<> set_sweep(SweepPtr sweep, std::vector<std::string> assignments, control::Caller caller);

  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  Checker& checker_;
  PluginCatalog& plugins_;
};

}  // namespace engine
