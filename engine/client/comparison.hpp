#pragma once

#include "text/json.hpp"

// What differs between two runs, each as `show` gives it.
namespace engine::client {

/// Adds each value under `value` to `row`, by the path that --set takes: a layer or a callback goes by its name.
void add_settings(json::object& row, const std::string& path, const json::value& value);

/// For each frozen file that differs: its `file`, its `change` and a unified `patch`. Null unless both have frozen code
/// or the same code. Throws if an archive cannot be read.
json::value code_changes(const json::value& one, const json::value& other);

/// `settings`, `packages` and `results`, each an object of pairs of values, and `code`.
json::object differences(const json::value& one, const json::value& other);

}  // namespace engine::client
