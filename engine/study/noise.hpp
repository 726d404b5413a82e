#pragma once

#include "study/study.hpp"

// Whether a sweep's winner is better than its runner-up, or only luckier.
namespace engine {

/// The first two points' runs, if both have completed and there is one objective. Otherwise none.
std::vector<RunId> finalists(const SweepConfig& config, const Study& study);

/// The `runner_up`, the `gap` to it, the `margin` that noise may make, what that is taken `from`, and whether the gap
/// is `within` it. Null if there is no telling. `curves` are those of the finalists, and are read only without repeats.
json::value public_noise(const SweepConfig& config, const Study& study,
                         const std::vector<std::vector<EpochRecord>>& curves);

}  // namespace engine
