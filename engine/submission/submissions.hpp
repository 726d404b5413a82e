#pragma once

#include "submission/checker.hpp"
#include "submission/environment_store.hpp"

namespace engine {

struct Submitted {
  std::vector<RunId> runs;
  std::vector<SweepId> sweeps;
};

/// Makes runs and sweeps of checked files.
class Submissions {
 public:
  Submissions(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps, const Dispatcher& dispatcher,
              const EnvironmentStore& environments)
      : loop_(loop),
        storage_(storage),
        runs_(runs),
        sweeps_(sweeps),
        dispatcher_(dispatcher),
        environments_(environments) {}

  /// All or none. `is_abandoned` is asked at the last moment.
  Task<Submitted> enqueue(std::vector<CheckedFile> files, Environment environment, std::function<bool()> is_abandoned);

  /// Requests that may have kept code or plugins which no record names yet.
  int in_preparation = 0;

 private:
  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  const Dispatcher& dispatcher_;
  const EnvironmentStore& environments_;
};

}  // namespace engine
