#pragma once

#include <string>

#include "text/json.hpp"

namespace engine {

/// A file that reads back as `tree`, with its keys in their order and its numbers as short as they can be.
std::string to_toml(const json::object& tree);

/// One value, on one line.
std::string inline_toml(const json::value& value);

}  // namespace engine
