#pragma once

#include "operations/refreezing.hpp"
#include "operations/settings.hpp"
#include "submission/environment_store.hpp"
#include "sweeps/amendment.hpp"

namespace engine {

struct ResumeOrder {
  std::vector<std::string> assignments;
  std::vector<std::string> variables;  ///< whose values are to be the caller's from now on
  control::Caller caller;
  bool passes_over = false;  ///< those that cannot go on. Otherwise it resumes all or none
  bool refreezes = false;
  Repository repository;
};

struct Resumed {
  std::vector<std::string> refusals;
  std::vector<std::string> warnings;
};

/// Puts runs back in the queue, and sets sweeps going again.
class Resuming {
 public:
  Resuming(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps, Dispatcher& dispatcher, Checker& checker,
           Settings& settings, const EnvironmentStore& environments)
      : loop_(loop),
        storage_(storage),
        runs_(runs),
        sweeps_(sweeps),
        dispatcher_(dispatcher),
        checker_(checker),
        settings_(settings),
        environments_(environments) {}

  Task<Targets> everything_paused();
  Task<Resumed> resume(Targets targets, ResumeOrder order);

 private:
  Task<std::vector<RunPtr>> trials_to_resume(SweepPtr sweep, bool has_new_code);

  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  Dispatcher& dispatcher_;
  Checker& checker_;
  Settings& settings_;
  const EnvironmentStore& environments_;
};

}  // namespace engine
