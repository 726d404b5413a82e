#pragma once

#include "study/study.hpp"

// A study's results, as `engine show` and `engine best` give them.
namespace engine {

/// `objectives`, each with its `monitor` and `mode`; `constraints`; and with several objectives, the Pareto `front`.
json::object public_goals(const SweepConfig& config, const Study& study);

json::object public_point(const SweepConfig& config, const Study& study, int64_t number);

/// Those, `monitor`, `mode`, a count of `points` by status, the `leaderboard`, with at most `most` points, and the
/// `improvements`: each point that beat all those before it, among those that stand as the winner does.
json::object public_results(const SweepConfig& config, const Study& study, size_t most);

/// Each parameter's share, the largest first. It fits a model, so keep it off an event loop.
json::object public_importance(const SweepConfig& config, std::vector<search::Observation> observations);

}  // namespace engine
