#pragma once

#include "loop/loop.hpp"
#include "runs/run.hpp"

namespace engine {

/// A device that a run could use.
struct DeviceChoice {
  std::string name;
  std::string model;  ///< by which footprints are remembered
};

/// Gives runs resources somewhere, and starts their workers there: Attempt::start, with a ResourceLease of its own
/// kind.
class Placement {
 public:
  virtual ~Placement() = default;

  /// The environment in which a file's plugins and programs are to be found. Its keys are not checked yet.
  virtual Task<Environment> environment_for_checks(Document /*document*/, Environment environment) {
    co_return environment;
  }
  /// Where it could run. Throws a UsageError, with a place in `document`, if nowhere. It starts nothing.
  virtual Task<std::vector<DeviceChoice>> check(const Document& document, const RunSpec& spec,
                                                const Environment& environment) = 0;
  /// The part of that which needs no waiting, for a run that is resumed.
  virtual void require_devices(const RunSpec& /*spec*/) const {}

  /// Starts those that it can, and says why the rest wait. It is called after every change, even with none queued.
  virtual void plan(std::vector<RunPtr> queued) = 0;

  /// For each run that an earlier supervisor left unsettled. If it is this placement's: Attempt::adopt.
  virtual void recover(const RunPtr& run) = 0;
};

}  // namespace engine
