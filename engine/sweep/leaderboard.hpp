#pragma once

#include "sweep/study.hpp"

// A study's results, as `engine show` and `engine best` give them.
namespace engine {

json::object public_point(const Design& design, const Study& study, int64_t number);

/// `monitor`, `mode`, a count of `points` by standing, the `leaderboard`, with at most `most` points, and the
/// `improvements`: each point that beat all those before it, among those that stand as the winner does.
json::object public_results(const Design& design, const Study& study, size_t most);

/// Each parameter's share, the largest first. It fits a model, so keep it off an event loop.
json::object public_importance(const Design& design, std::vector<search::Observation> observations);

}  // namespace engine
