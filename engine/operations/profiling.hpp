#pragma once

#include "local/ledger.hpp"
#include "submission/checker.hpp"

namespace engine {

/// `engine memory`: short runs of an experiment at several batch sizes, each scheduled and capped as any run is.
struct Profiling {
  Loop& loop;
  Runs& runs;
  const DeviceLedger& ledger;
  fs::path folder;  ///< for the probes' own
  Environment environment;
  Notify notify;
  std::function<bool()> is_abandoned;
};

/// Gives what the command prints.
Task<json::value> profile(Profiling profiling, CheckedFile file);

}  // namespace engine
