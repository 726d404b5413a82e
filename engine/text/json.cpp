#include "text/json.hpp"

#include <boost/json/parse.hpp>
#include <cmath>
#include <limits>

#include "text/format.hpp"

namespace engine {
namespace {

void write_string(std::string& out, std::string_view text) {
  out += '"';
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') {
      (out += '\\') += letter;
    } else if (letter == '\n') {
      out += "\\n";
    } else if (byte < 0x20 || byte == 0x7F) {
      out += fmt("\\u{:04x}", unsigned{byte});
    } else {
      out += letter;
    }
  }
  out += '"';
}

std::string double_text(double number, JsonStyle style) {
  if (std::isfinite(number)) return exact_number(number);
  if (style != JsonStyle::internal) return "null";
  if (std::isnan(number)) return "NaN";
  return number > 0 ? "Infinity" : "-Infinity";
}

// Boost.JSON's own serializer writes 0.5 as 5E-1, and cannot indent.
void write(std::string& out, const json::value& value, JsonStyle style, size_t depth) {
  const auto new_line = [&](size_t indent) {
    if (style == JsonStyle::pretty) out.append(1, '\n').append(2 * indent, ' ');
  };
  const auto write_text = [&](std::string_view text) {
    // Paths and environments need not be UTF-8, and must cross the worker stream unchanged.
    write_string(out, style == JsonStyle::internal ? std::string(text) : valid_utf8(text));
  };
  const auto write_items = [&](const auto& items, char open, char close, const auto& write_item) {
    out += open;
    for (const auto& item : items) {
      if (&item != &*items.begin()) out += ',';
      new_line(depth + 1);
      write_item(item);
    }
    if (!items.empty()) new_line(depth);
    out += close;
  };
  switch (value.kind()) {
    case json::kind::null: out += "null"; break;
    case json::kind::bool_: out += value.get_bool() ? "true" : "false"; break;
    case json::kind::int64: out += std::to_string(value.get_int64()); break;
    case json::kind::uint64: out += std::to_string(value.get_uint64()); break;
    case json::kind::double_: out += double_text(value.get_double(), style); break;
    case json::kind::string: write_text(value.get_string()); break;
    case json::kind::array:
      write_items(value.get_array(), '[', ']', [&](const json::value& item) { write(out, item, style, depth + 1); });
      break;
    case json::kind::object:
      write_items(value.get_object(), '{', '}', [&](const json::key_value_pair& item) {
        write_text(item.key());
        out += style == JsonStyle::pretty ? ": " : ":";
        write(out, item.value(), style, depth + 1);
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
  std::string out;
  write(out, value, style, 0);
  return out;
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
