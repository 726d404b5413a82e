#pragma once

#include "supervisor/runs.hpp"

namespace engine {

/// Adds the metrics of an evaluation that has completed to the run whose weights it scored.
Task<> pass_on_scores(Supervisor& supervisor, RunPtr evaluation);

}  // namespace engine
