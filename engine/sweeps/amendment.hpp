#pragma once

#include "sweeps/sweeps.hpp"

namespace engine {

/// A sweep's settings with some KEY=VALUE assignments, which may only change its budgets, its space and its ranking.
struct SweepAmendment {
  std::shared_ptr<const SweepConfig> config;
  bool changes_budget = false;  ///< or anything else that it takes up as it goes on
  bool changes_space = false;   ///< whose values have yet to be checked
  bool changes_ranking = false;
};
SweepAmendment amend_sweep(const Sweep& sweep, const std::vector<std::string>& assignments,
                           const std::string& directory);

/// For one that has run its course: throws, with the remedy, if `config` leaves it nothing to do.
void refuse_if_spent(const Sweep& sweep, const std::shared_ptr<const SweepConfig>& config, bool has_trials_to_resume);

}  // namespace engine
