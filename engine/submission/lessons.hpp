#pragma once

#include "submission/prerequisites.hpp"
#include "sweeps/lookup.hpp"

namespace engine {

/// What the sweeps of sweep.learn_from have found by now. It is kept with the new one, which so needs them no longer.
Task<std::vector<Lesson>> gather_lessons(Lookup& lookup, std::shared_ptr<const SweepConfig> config,
                                         fs::path callers_directory);

/// Puts ids in place of the names in sweep.learn_from, since a name comes to mean the newest of that name.
Task<> pin_teachers(Lookup& lookup, Document& document, fs::path callers_directory, KnownNames known);

}  // namespace engine
