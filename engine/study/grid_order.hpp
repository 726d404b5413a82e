#pragma once

#include "study/sweep_config.hpp"

namespace engine {

/// Whether every point will be run to its end, so that their order changes no result.
bool runs_whole_grid(const SweepConfig& config);

/// The axes that set a trial's length, by their usual names, with the longest first. A long trial that starts last
/// would run on alone while the other devices idle.
std::vector<search::Lead> longest_first(const std::vector<Axis>& axes);

}  // namespace engine
