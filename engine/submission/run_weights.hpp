#pragma once

#include "sweeps/lookup.hpp"

// Finding the weights of earlier runs.
namespace engine {

/// `which` is "best", "last", or "" for the best if there is one. Throws if the run has no such file.
fs::path weights_file(const RunRecord& record, const std::string& which);

/// Puts a file's path in place of each "run:12:best" in init.weights, and among the values that a sweep gives it.
Task<> find_initial_weights(Loop& loop, Lookup& lookup, Document& document, fs::path callers_directory);

/// Calls `change` on init.weights, and on each value that a sweep gives it, with its key path.
void for_each_initial_weights(json::object& tree, const std::function<void(const std::string&, json::value&)>& change);

}  // namespace engine
