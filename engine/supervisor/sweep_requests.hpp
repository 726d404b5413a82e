#pragma once

#include "supervisor/requests.hpp"
#include "supervisor/sweeps.hpp"

// What `resume`, `set` and `show` do when they are given a sweep.
namespace engine {

/// A sweep's document with a request's KEY=VALUE assignments, which may only change its budgets and its ranking.
struct SweepAmendment {
  std::shared_ptr<const Design> design;
  bool changes_budget = false;
  bool changes_ranking = false;
};
SweepAmendment amend_sweep(const Request& request, const Sweep& sweep);

/// Makes sure of Sweep::descriptions.
Task<> describe_plugins(Request& request, SweepPtr sweep);

/// The best point, as `engine best` begins it. Throws if there is none.
json::object winner_of(const Sweep& sweep);

/// Gets a sweep ready to make trials again under `design`, and gives the trials that left with it.
/// Throws if it would have nothing to do.
Task<std::vector<RunPtr>> wake(Request& request, SweepPtr sweep, std::shared_ptr<const Design> design);

Task<json::value> show_sweep(Request& request, SweepPtr sweep);

}  // namespace engine
