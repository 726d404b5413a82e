#pragma once

#include <set>

#include "os/process.hpp"
#include "run/record.hpp"
#include "store/store.hpp"

namespace engine {

struct RestoredEnvironment {
  Environment variables;
  std::vector<std::string> missing;  ///< private ones that were lost, and that the resumer has not got either
};

/// Keeps the environment that each submission was made with. It holds secrets, so only variables that are known to be
/// harmless reach the disk. The rest go to shared memory that only this user can read, which outlives the supervisor.
class EnvironmentStore {
 public:
  explicit EnvironmentStore(const fs::path& home);
  virtual ~EnvironmentStore() = default;

  virtual StoredEnvironment keep(const Environment& environment, int64_t submission) const;
  /// The resumer supplies what is lost, what belongs to a login session, and the variables that it `replaces`.
  static RestoredEnvironment restore(const std::optional<StoredEnvironment>& stored, const Environment& resumer,
                                     const std::vector<std::string>& replaces);

  /// All of it, for a supervisor that carries on after a crash. Nothing if it is lost, or is of another boot or
  /// machine.
  virtual std::optional<Environment> recall(const StoredEnvironment& stored) const;

  /// Drops the private variables of submissions that have nothing left to resume, and those of deleted homes.
  void forget_finished(Store& store) const;

 private:
  fs::path home_;
  std::string prefix_;
};

}  // namespace engine
