#pragma once

#include <optional>
#include <string_view>

namespace engine {

/// A finite number with that decimal mark. Its thousands may be set apart by the other mark, a space or an apostrophe.
std::optional<double> parse_number(std::string_view text, char decimal);

/// Such as "$5", "12 kg" or "2024-01-31": not a number, and probably not meant as a category.
bool starts_like_a_number(std::string_view text);

}  // namespace engine
