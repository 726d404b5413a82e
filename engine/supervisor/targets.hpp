#pragma once

#include "supervisor/requests.hpp"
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

/// A name is looked for in the project of each of `places` in turn. With none, it must be of just one project.
Task<Targets> find_targets(Supervisor& supervisor, std::vector<std::string> names, Naming naming,
                           std::vector<fs::path> places);
/// The request's `targets`, in its caller's project.
Task<Targets> find_targets(Request& request, Naming naming);

/// The caller's folder, if the request says.
std::vector<fs::path> places_of(const Request& request);

/// A sweep's trials, by id, as they stand now.
Task<std::vector<RunRecord>> trials_of(Supervisor& supervisor, SweepId sweep);

/// {"runs": [...], "sweeps": [...]}, with the sweeps' trials among the runs.
Task<json::value> report(Supervisor& supervisor, const Targets& targets);

}  // namespace engine
