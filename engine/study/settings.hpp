#pragma once

#include <optional>

#include "experiment/document.hpp"
#include "run/units.hpp"
#include "search/pruner.hpp"
#include "search/sampler.hpp"
#include "study/goals.hpp"

namespace engine {

inline constexpr int64_t most_points = 1'000'000;

/// A [sweep] table, but for its parameters, cases and start_from.
struct SweepSettings {
  search::Method method = search::Method::grid;
  std::string monitor;  ///< "" leaves it to each trial
  std::string mode;
  Goals goals;  ///< besides that monitor
  std::vector<std::string> learn_from;
  uint64_t seed = 0;
  int64_t repeats = 1;
  std::optional<search::Pruner::Rule> pruner;
  bool promotes = false;  ///< the pruner is "auto"

  // The budgets, which may change once the sweep has begun.
  std::optional<int64_t> trials;
  std::optional<int64_t> epochs;
  std::optional<Seconds> time;
  std::optional<double> target;
  std::optional<int64_t> max_parallel;

  bool prunes() const { return pruner || promotes; }
  /// Whether a pruned trial may be resumed. Its repeats would have to be too, and each start would add to its time.
  bool sets_trials_aside() const { return promotes && repeats == 1 && !goals.has("seconds"); }
};

/// The document's [sweep] table with its defaults filled in. Throws a UsageError if a key is wrong.
json::object resolve_sweep_table(const Document& document);
SweepSettings sweep_settings(const json::object& resolved, const Document& document);

}  // namespace engine
