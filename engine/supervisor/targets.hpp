#pragma once

#include "supervisor/sweeps.hpp"

namespace engine {

/// What a command's RUN arguments stand for.
struct Targets {
  std::vector<RunPtr> runs;
  std::vector<SweepPtr> sweeps;

  bool are_settled() const;
};

/// How a name that several runs share is taken.
enum class Naming {
  newest,    ///< for looking: the one that is live, or else the newest
  one_live,  ///< for acting: the one that is live, or the newest if none is
  only       ///< for removing: there must be just one
};

Task<Targets> find_targets(Supervisor& supervisor, std::vector<std::string> names, Naming naming);

/// A sweep's trials, by id, as they stand now.
Task<std::vector<RunRecord>> trials_of(Supervisor& supervisor, SweepId sweep);

/// {"runs": [...], "sweeps": [...]}, with the sweeps' trials among the runs.
Task<json::value> report(Supervisor& supervisor, const Targets& targets);

}  // namespace engine
