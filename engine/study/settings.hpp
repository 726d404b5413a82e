#pragma once

#include <optional>

#include "experiment/document.hpp"
#include "run/units.hpp"
#include "search/pruner.hpp"
#include "search/sampler.hpp"

namespace engine {

inline constexpr int64_t most_points = 1'000'000;

/// A [sweep] table, but for its parameters and cases.
struct SweepSettings {
  search::Method method = search::Method::grid;
  std::string monitor;  ///< "" leaves it to each trial
  std::string mode;
  uint64_t seed = 0;
  int64_t repeats = 1;
  std::optional<search::Pruner::Rule> pruner;

  // The budgets, which may change once the sweep has begun.
  std::optional<int64_t> trials;
  std::optional<Seconds> time;
  std::optional<double> target;
  std::optional<int64_t> max_parallel;
};

/// The document's [sweep] table with its defaults filled in. Throws a UsageError if a key is wrong.
json::object resolve_sweep_table(const Document& document);
SweepSettings sweep_settings(const json::object& resolved);

}  // namespace engine
