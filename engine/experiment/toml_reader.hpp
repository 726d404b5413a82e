#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "text/json.hpp"

namespace engine {

inline constexpr size_t deepest_nesting = 64;

/// A single value, such as `1e-3` or `[1, 2]`; nothing if `text` is not one.
std::optional<json::value> parse_toml_value(const std::string& text);

/// "there is no file or folder PATH.", with the nearest name beside it.
std::string no_such_path(const std::filesystem::path& path);

}  // namespace engine
