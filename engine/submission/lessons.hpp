#pragma once

#include "sweeps/lookup.hpp"

namespace engine {

/// What the sweeps of sweep.learn_from have found by now. It is kept with the new one, which so needs them no longer.
Task<std::vector<Lesson>> gather_lessons(Lookup& lookup, std::shared_ptr<const SweepConfig> config,
                                         fs::path callers_directory);

}  // namespace engine
