#pragma once

#include "supervisor/requests.hpp"
#include "supervisor/sweeps.hpp"

// What `resume`, `set` and `show` do when they are given a sweep.
namespace engine {

/// The sweep's design with the request's KEY=VALUE assignments, which may only change its budgets.
std::shared_ptr<const Design> amended_design(const Request& request, const Sweep& sweep);

/// Gets a sweep ready to make trials again under `design`, and gives the trials that left with it.
/// Throws if it would have nothing to do.
Task<std::vector<RunPtr>> wake(Request& request, SweepPtr sweep, std::shared_ptr<const Design> design);

Task<json::value> show_sweep(Request& request, SweepPtr sweep);

}  // namespace engine
