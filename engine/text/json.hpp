#pragma once

#include <boost/json/value.hpp>
#include <string>
#include <string_view>

namespace engine {

namespace json = boost::json;

enum class JsonStyle {
  internal,  ///< keeps NaN and Infinity: for the store, checkpoints and the worker stream
  strict,    ///< a number that is not finite is null
  pretty     ///< strict, and indented
};

/// Reads any style, and every double exactly.
json::value parse_json(std::string_view text);
std::string dump_json(const json::value& value, JsonStyle style = JsonStyle::internal);

/// The value under `key`, or null if there is none or `table` is not an object.
const json::value& member(const json::value& table, std::string_view key);
const json::value& member(const json::object& table, std::string_view key);

/// "" for what is not a string.
std::string text_of(const json::value& value);
/// NaN for what is not a number.
double number_of(const json::value& value);

}  // namespace engine
