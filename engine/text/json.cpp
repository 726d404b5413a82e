#include "text/json.hpp"

#include <boost/json/parse.hpp>
#include <cmath>
#include <engine_sdk/json_writer.hpp>
#include <limits>

#include "text/format.hpp"

namespace engine {
namespace {

using engine_sdk::JsonWriter;

void write(JsonWriter& writer, const json::value& value, JsonStyle style) {
  // Paths and environments need not be UTF-8, and must cross the worker stream unchanged.
  const bool is_internal = style == JsonStyle::internal;
  std::string mended;
  const auto checked = [&](std::string_view text) -> std::string_view {
    if (is_internal || end_of_utf8(text) == text.size()) return text;
    return mended = valid_utf8(text);
  };
  switch (value.kind()) {
    case json::kind::null: writer.out += "null"; break;
    case json::kind::bool_: writer.out += value.get_bool() ? "true" : "false"; break;
    case json::kind::int64: writer.out += std::to_string(value.get_int64()); break;
    case json::kind::uint64: writer.out += std::to_string(value.get_uint64()); break;
    case json::kind::double_:
      writer.out +=
          is_internal || std::isfinite(value.get_double()) ? engine_sdk::json_number(value.get_double()) : "null";
      break;
    case json::kind::string: writer.string(checked(value.get_string())); break;
    case json::kind::array:
      writer.items("[]", value.get_array().size(), [&](size_t at) { write(writer, value.get_array()[at], style); });
      break;
    case json::kind::object:
      writer.items("{}", value.get_object().size(), [&](size_t at) {
        const json::key_value_pair& item = value.get_object().begin()[at];
        writer.key(checked(item.key()));
        write(writer, item.value(), style);
      });
      break;
  }
}

const json::value& null_value() {
  static const json::value null;
  return null;
}

}  // namespace

json::value parse_json(std::string_view text) {
  json::parse_options options;
  options.max_depth = 256;
  options.numbers = json::number_precision::precise;
  options.allow_infinity_and_nan = true;
  options.allow_invalid_utf8 = true;
  return json::parse(text, {}, options);
}

std::string dump_json(const json::value& value, JsonStyle style) {
  JsonWriter writer{style == JsonStyle::pretty ? JsonWriter::Layout::indented : JsonWriter::Layout::compact};
  write(writer, value, style);
  return std::move(writer.out);
}

const json::value& member(const json::object& table, std::string_view key) {
  const json::value* found = table.if_contains(key);
  return found != nullptr ? *found : null_value();
}

const json::value& member(const json::value& table, std::string_view key) {
  return table.is_object() ? member(table.get_object(), key) : null_value();
}

std::string text_of(const json::value& value) { return value.is_string() ? std::string(value.get_string()) : ""; }

double number_of(const json::value& value) {
  return value.is_number() ? value.to_number<double>() : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace engine
