#include "experiment/toml_writer.hpp"

#include <algorithm>
#include <cctype>

#include "experiment/document.hpp"
#include "text/format.hpp"

// TOML++'s own formatter sorts the keys and writes 0.3 as 0.29999999999999999.

namespace engine {
namespace {

std::string key_text(std::string_view key) {
  const auto bare = [](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) || letter == '_' || letter == '-';
  };
  return !key.empty() && std::ranges::all_of(key, bare) ? std::string(key) : inline_toml(json::string(key));
}

bool is_list_of_tables(const json::value& value) {
  return value.is_array() && !value.get_array().empty() &&
         std::ranges::all_of(value.get_array(), &json::value::is_object);
}

void write_entry(std::string& out, std::string_view key, const json::value& value) {
  out += key_text(key) + " = ";
  if (!is_list_of_tables(value)) {
    out += inline_toml(value) + "\n";
    return;
  }
  out += "[\n";
  for (const auto& item : value.get_array()) out += "  " + inline_toml(item) + ",\n";
  out += "]\n";
}

void write_table(std::string& out, const json::object& table, const std::string& path) {
  const auto is_section = [&](const json::value& value) {
    return value.is_object() || (path.empty() && is_list_of_tables(value));
  };
  for (const auto& [key, value] : table) {
    if (!is_section(value)) write_entry(out, key, value);
  }
  for (const auto& [key, value] : table) {
    if (!is_section(value)) continue;
    const std::string section = child_path(path, key_text(key));
    if (value.is_object()) {
      out += fmt("\n[{}]\n", section);
      write_table(out, value.get_object(), section);
      continue;
    }
    for (const auto& item : value.get_array()) {
      out += fmt("\n[[{}]]\n", section);
      write_table(out, item.get_object(), section);
    }
  }
}

}  // namespace

std::string inline_toml(const json::value& value) {
  std::vector<std::string> parts;
  if (const auto* table = value.if_object()) {
    for (const auto& [key, item] : *table) parts.push_back(key_text(key) + " = " + inline_toml(item));
    return parts.empty() ? "{}" : "{ " + join(parts, ", ") + " }";
  }
  if (const auto* array = value.if_array()) {
    for (const auto& item : *array) parts.push_back(inline_toml(item));
    return "[" + join(parts, ", ") + "]";
  }
  return value.is_double() ? exact_number(value.get_double()) : dump_json(value, JsonStyle::strict);
}

std::string to_toml(const json::object& tree) {
  std::string out;
  write_table(out, tree, "");
  return out;
}

}  // namespace engine
