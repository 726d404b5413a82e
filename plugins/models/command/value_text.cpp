#include "value_text.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>

namespace command {
namespace {

std::string json_string(const std::string& text) {
  std::string result = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ') {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", static_cast<unsigned char>(byte));
      result += escape.data();
    } else {
      result += byte;
    }
  }
  return result + '"';
}

}  // namespace

std::string number_text(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  std::array<char, 400> digits{};
  // argparse takes -1e-05 for an option, and -0.00001 for a number.
  const auto written = number < 0 ? std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed)
                                  : std::to_chars(digits.begin(), digits.end(), number);
  const std::string text(digits.begin(), written.ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string plain_text(const engine_sdk::Value& value) {
  return value.kind() == ENGINE_VALUE_STRING ? value.string() : json_text(value);
}

std::string json_text(const engine_sdk::Value& value) {
  switch (value.kind()) {
    case ENGINE_VALUE_NONE: return "null";
    case ENGINE_VALUE_BOOL: return value.boolean() ? "true" : "false";
    case ENGINE_VALUE_INTEGER: return std::to_string(value.integer());
    case ENGINE_VALUE_NUMBER: return number_text(value.number());
    case ENGINE_VALUE_STRING: return json_string(value.string());
    default: break;
  }
  const bool is_table = value.kind() == ENGINE_VALUE_TABLE;
  const auto keys = value.keys();
  std::string text = is_table ? "{" : "[";
  for (size_t index = 0; index < value.size(); ++index) {
    if (index > 0) text += ", ";
    if (is_table) text += json_string(keys[index]) + ": ";
    text += json_text(value.at(index));
  }
  return text + (is_table ? "}" : "]");
}

}  // namespace command
