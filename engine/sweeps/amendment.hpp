#pragma once

#include "sweeps/sweeps.hpp"

namespace engine {

/// A sweep's settings with some KEY=VALUE assignments, which may only change its budgets and its ranking.
struct SweepAmendment {
  std::shared_ptr<const SweepConfig> config;
  bool changes_budget = false;
  bool changes_ranking = false;
};
SweepAmendment amend_sweep(const Sweep& sweep, const std::vector<std::string>& assignments);

/// For one that has run its course: throws, with the remedy, if `config` leaves it nothing to do.
void refuse_if_spent(const Sweep& sweep, const SweepConfig& config, bool has_trials_to_resume);

}  // namespace engine
