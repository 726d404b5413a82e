#pragma once

#include <engine_sdk/value.hpp>

// The experiment's values, as a program is given them.
namespace command {

/// The shortest text that reads back as the same number, and as a float.
std::string number_text(double number);

/// A string as it is, and anything else as JSON.
std::string plain_text(const engine_sdk::Value& value);

/// As Python's json module reads it, NaN and Infinity included.
std::string json_text(const engine_sdk::Value& value);

}  // namespace command
