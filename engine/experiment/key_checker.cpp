#include "experiment/key_checker.hpp"

#include <cmath>
#include <cstdlib>
#include <set>

#include "experiment/toml_reader.hpp"
#include "experiment/toml_writer.hpp"
#include "run/error.hpp"
#include "run/units.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

constexpr size_t most_problems = 20;

std::vector<std::string> names_of(const std::vector<Key>& keys) {
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const Key& key : keys) names.push_back(key.name);
  return names;
}

std::string found(const json::value& value) {
  if (value.is_object()) return "a table";
  if (value.is_array()) return "an array";
  return (value.is_string() ? "the string " : "") + inline_toml(value).substr(0, 100);
}

bool is_whole(const json::value& value) {
  if (value.is_int64()) return true;
  return value.is_double() && std::abs(value.get_double()) < 0x1p53 &&
         std::trunc(value.get_double()) == value.get_double();
}

bool kind_suits(const json::value& value, const Key& key) {
  switch (key.type) {
    case KeyType::boolean: return value.is_bool();
    case KeyType::integer: return is_whole(value);
    case KeyType::number: return value.is_number();
    case KeyType::string:
    case KeyType::path: return value.is_string();
    // A bare 4 is likelier to mean GiB than bytes, so it is refused and not guessed at.
    case KeyType::size:
      return value.is_string() ? parse_size(text_of(value)).has_value()
                               : value.is_int64() && value.get_int64() >= (1 << 20);
    case KeyType::duration:
      return value.is_string() ? parse_duration(text_of(value)).has_value()
                               : number_of(value) >= 0 && number_of(value) <= 1e9;
    case KeyType::array: return value.is_array();
    case KeyType::table:
    case KeyType::map:
    case KeyType::variant: return value.is_object();
    case KeyType::one_of:
      return std::ranges::any_of(key.children, [&](const Key& option) { return kind_suits(value, option); });
    case KeyType::any: return true;
  }
  return false;
}

/// A plugin may leave out what the elements of an array or a map are.
const Key& element_of(const Key& key) {
  static const Key anything;
  return key.children.empty() ? anything : key.children.front();
}

}  // namespace

std::string expectation(const Key& key) {
  const std::string range = key.range.empty() ? "" : " in " + key.range;
  switch (key.type) {
    case KeyType::boolean: return "true or false";
    case KeyType::integer: return "an integer" + range;
    case KeyType::number: return "a number" + range;
    case KeyType::string: return key.choices.empty() ? "a string" : "one of " + join(key.choices, ", ");
    case KeyType::path: return "a path";
    case KeyType::size: return R"(a size such as "4GiB")";
    case KeyType::duration: return R"(a time such as "90s")";
    case KeyType::array: return "an array";
    case KeyType::table:
    case KeyType::map: return "a table";
    case KeyType::variant: return "a table with a type";
    case KeyType::one_of: {
      std::vector<std::string> options;
      options.reserve(key.children.size());
      for (const Key& option : key.children) options.push_back(expectation(option));
      return join(options, " or ");
    }
    case KeyType::any: break;
  }
  return "any value";
}

std::string absolute_path(const std::string& text, const std::string& directory) {
  const char* home = std::getenv("HOME");
  const std::filesystem::path path = text.starts_with("~/") && home != nullptr ? home + text.substr(1) : text;
  return (directory / path).lexically_normal();
}

void KeyChecker::complain(const std::string& path, const std::string& message) {
  if (problems_.size() < most_problems) problems_.push_back(document_.complaint(path, message));
}

void KeyChecker::throw_problems() const {
  if (!problems_.empty()) throw UsageError(join(problems_, "\n"));
}

json::value KeyChecker::check(const json::value& value, const Key& key, const std::string& path, bool memory_neutral) {
  const bool neutral = memory_neutral || key.memory_neutral;
  if (!kind_suits(value, key)) {
    // On the command line, name=2024 means the text.
    const auto origin = document_.origins.find(path);
    if (!value.is_string() && origin != document_.origins.end() && !origin->second.typed.empty()) {
      if (const json::value text(origin->second.typed); kind_suits(text, key)) return check(text, key, path, neutral);
    }
    complain(path, fmt("expected {}, found {}.", expectation(key), found(value)));
    return value;
  }
  switch (key.type) {
    case KeyType::table: return check_table(value.get_object(), key.children, path, neutral);
    case KeyType::array: return check_array(value.get_array(), element_of(key), path, neutral);
    case KeyType::variant: return check_variant(value.get_object(), key, path, neutral, false);
    case KeyType::one_of:
      return check(value,
                   *std::ranges::find_if(key.children, [&](const Key& option) { return kind_suits(value, option); }),
                   path, neutral);
    case KeyType::map: {
      json::object resolved;
      for (const auto& [name, item] : value.get_object())
        resolved[name] = check(item, element_of(key), child_path(path, name), neutral);
      return resolved;
    }
    default: break;
  }
  json::value resolved = check_scalar(value, key, path);
  if (key.live && resolved.is_number()) live_keys_.push_back(path);
  if (!neutral) memory_settings_[path] = resolved;
  return resolved;
}

json::value KeyChecker::check_table(const json::object& table, const std::vector<Key>& keys, const std::string& path,
                                    bool neutral) {
  const auto names = names_of(keys);
  bool misspelt = false;
  for (const auto& [name, value] : table) {
    if (std::ranges::count(names, name) > 0) continue;
    complain(child_path(path, name), "there is no such key." + suggest(name, names));
    misspelt = true;
  }
  json::object resolved;
  for (const Key& key : keys) {
    const std::string child = child_path(path, key.name);
    json::value value = member(table, key.name);
    if (value.is_null() && !key.default_value.empty()) {
      value = parse_toml_value(key.default_value).value_or(json::value());
      if (value.is_null())
        complain(child, fmt("the plugin declares the default {}, which is not TOML.", key.default_value));
    }
    if (value.is_null() && key.type == KeyType::table) value.emplace_object();
    if (!value.is_null()) {
      resolved[key.name] = check(value, key, child, neutral);
    } else if (key.required && !misspelt) {
      complain(child, fmt("this key is needed: {}. {}.", expectation(key), key.help));
    }
  }
  return resolved;
}

json::value KeyChecker::check_array(const json::array& array, const Key& element, const std::string& path,
                                    bool neutral) {
  json::array resolved;
  std::set<std::string> names;
  for (const auto& item : array) {
    const std::string child = child_path(path, std::to_string(resolved.size()));
    if (element.type != KeyType::variant || !item.is_object()) {
      resolved.push_back(check(item, element, child, neutral));
      continue;
    }
    resolved.push_back(check_variant(item.get_object(), element, child, neutral || element.memory_neutral, true));
    const std::string name = text_of(member(item, "name"));
    if (!name.empty() && !names.insert(name).second)
      complain(child + ".name", fmt("'{}' is the name of an earlier one too.", name));
  }
  return resolved;
}

json::value KeyChecker::check_variant(const json::object& table, const Key& key, const std::string& path, bool neutral,
                                      bool in_array) {
  json::object given = table;
  if (!given.contains("type")) {
    const json::value fallback = parse_toml_value(key.default_value).value_or(json::value());
    if (member(fallback, "type").is_string()) given["type"] = member(fallback, "type");
  }
  const std::string type = text_of(member(given, "type"));
  const auto chosen = std::ranges::find(key.children, type, &Key::name);
  if (chosen == key.children.end()) {
    const std::string problem = type.empty() ? "this key is needed, as a string." : fmt("there is no type '{}'.", type);
    complain(path + ".type", problem + suggest(type, names_of(key.children)));
    return table;
  }
  std::vector<Key> keys{{.name = "type", .type = KeyType::string}};
  if (in_array) {
    keys.push_back({.name = "name", .type = KeyType::string, .memory_neutral = true});
    keys.push_back({.name = "enabled", .type = KeyType::boolean});
  }
  keys.insert(keys.end(), chosen->children.begin(), chosen->children.end());
  return check_table(given, keys, path, neutral);
}

json::value KeyChecker::check_scalar(const json::value& value, const Key& key, const std::string& path) {
  switch (key.type) {
    case KeyType::integer: check_range(number_of(value), key, value, path); return value.to_number<int64_t>();
    case KeyType::number: check_range(number_of(value), key, value, path); return number_of(value);
    case KeyType::size:
    case KeyType::duration: check_range(quantity_of(value), key, value, path); return value;
    case KeyType::path: return check_path(text_of(value), key, path);
    case KeyType::string:
      if (text_of(value).find('\0') != std::string::npos) complain(path, "a string cannot hold a zero byte.");
      if (!key.choices.empty() && std::ranges::count(key.choices, text_of(value)) == 0) {
        complain(path, fmt("'{}' is not allowed.{}", text_of(value), suggest(text_of(value), key.choices)));
      }
      return value;
    case KeyType::any: return check_untyped(value, path);
    default: return value;
  }
}

json::value KeyChecker::check_untyped(const json::value& value, const std::string& path) {
  if (const auto* table = value.if_object()) {
    json::object resolved;
    for (const auto& [name, item] : *table) resolved[name] = check_untyped(item, child_path(path, name));
    return resolved;
  }
  untyped_keys_.push_back(path);
  const auto origin = document_.origins.find(path);
  const bool is_text = !value.is_string() && origin != document_.origins.end() && origin->second.reads_as_text;
  return is_text ? json::value(origin->second.typed) : value;
}

json::value KeyChecker::check_path(const std::string& text, const Key& key, const std::string& path) {
  // A path may also be one of a few known names, as a data set's is.
  if (std::ranges::count(key.choices, text) > 0) return json::string(text);
  // The weights of a run that has yet to end.
  if (path == "init.weights" && text.starts_with("run:")) return json::string(text);
  const std::string absolute = absolute_path(text, document_.origin_of(path).directory);
  if (std::error_code error;
      key.must_exist && !document_.has_checked_paths && (text.empty() || !std::filesystem::exists(absolute, error))) {
    const bool meant_as_name = !key.choices.empty() && text.find('/') == std::string::npos;
    complain(path, meant_as_name ? fmt("'{}' is not a known name, and there is no {}.{}", text, absolute,
                                       suggest(text, key.choices))
                                 : no_such_path(absolute));
  }
  return json::string(absolute);
}

void KeyChecker::check_range(double number, const Key& key, const json::value& value, const std::string& path) {
  const size_t comma = key.range.find(',');
  if (comma == std::string::npos) return;
  const double low = std::strtod(key.range.c_str() + 1, nullptr);
  const double high = std::strtod(key.range.c_str() + comma + 1, nullptr);
  const bool above = key.range.front() == '[' ? number >= low : number > low;
  const bool below = key.range.back() == ']' ? number <= high : number < high;
  if (above && below) return;
  const bool has_unit = key.type == KeyType::size || key.type == KeyType::duration;
  complain(path,
           fmt("expected {}{}, found {}.", expectation(key), has_unit ? ", in " + key.range : "", inline_toml(value)));
}

}  // namespace engine
