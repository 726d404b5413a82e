#pragma once

#include "supervisor/runs.hpp"

// Finding the weights of earlier runs.
namespace engine {

/// The run that `name` stands for or, for a sweep, the runs of its best point.
Task<std::vector<RunPtr>> trained_runs(Supervisor& supervisor, std::string name, std::vector<fs::path> places);

/// `which` is "best", "last", or "" for the best if there is one. Throws if the run has no such file.
fs::path weights_file(const RunRecord& record, const std::string& which);

/// Puts a file's path in place of each "run:12:best" in init.weights, and among the values that a sweep gives it.
Task<> find_initial_weights(Supervisor& supervisor, Document& document, fs::path callers_directory);

/// Calls `change` on init.weights, and on each value that a sweep gives it, with its key path.
void for_each_initial_weights(json::object& tree, const std::function<void(const std::string&, json::value&)>& change);

}  // namespace engine
