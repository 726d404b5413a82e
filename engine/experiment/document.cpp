#include "experiment/document.hpp"

#include <charconv>

#include "experiment/toml_reader.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

namespace fs = std::filesystem;

constexpr size_t deepest_extends = 32;

void forget_origins(Document& document, const std::string& path) {
  auto& origins = document.origins;
  origins.erase(path);
  origins.erase(origins.lower_bound(path + "."), origins.lower_bound(path + "/"));
}

/// Tables merge, and all else replaces.
void merge(Document& base, json::object& into, const json::object& from, const std::string& path) {
  for (const auto& [key, value] : from) {
    json::value& target = into[key];
    if (target.is_object() && value.is_object()) {
      merge(base, target.get_object(), value.get_object(), child_path(path, key));
    } else {
      forget_origins(base, child_path(path, key));
      target = value;
    }
  }
}

Document read_extending(const fs::path& file, std::vector<fs::path>& chain) {
  Document document = read_document(file);
  const json::value extends = member(document.tree, "extends");
  if (extends.is_null()) return document;
  const auto refuse = [&](const std::string& message) { return UsageError(document.complaint("extends", message)); };
  if (!extends.is_string()) throw refuse("expected the path of one file, in quotes.");

  const fs::path parent = file.parent_path() / text_of(extends);
  if (std::error_code error; !fs::exists(parent, error)) throw refuse(no_such_path(parent));
  chain.push_back(fs::weakly_canonical(file));
  if (std::ranges::count(chain, fs::weakly_canonical(parent)) > 0)
    throw refuse(fmt("{} leads back to this file.", parent.string()));
  if (chain.size() > deepest_extends) throw refuse(fmt("more than {} files extend one another.", deepest_extends));

  Document base = read_extending(parent, chain);
  // Otherwise every file that extends it would share one name.
  base.tree.erase("name");
  document.tree.erase("extends");
  merge(base, base.tree, document.tree, "");
  for (auto& [path, origin] : document.origins) base.origins[path] = std::move(origin);
  base.file = document.file;
  return base;
}

std::optional<size_t> parse_index(const std::string& text) {
  size_t index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(index) : std::nullopt;
}

size_t find_element(const json::array& array, const std::string& part, const std::string& path, const Origin& origin) {
  std::vector<std::string> names;
  for (size_t index = 0; index < array.size(); ++index) {
    const std::string name = element_name(array[index]);
    if (name == part) return index;
    names.push_back(name.empty() ? std::to_string(index) : name);
  }
  if (const auto index = parse_index(part); index && *index < array.size()) return *index;
  throw UsageError(fmt("{}: {} has no element '{}'.{}", origin.place, path, part, suggest(part, names)));
}

/// The key of `table` that `parts` name from `depth` on, which is moved to its last part. Keys may hold dots.
std::string take_key(const json::object& table, const std::vector<std::string>& parts, size_t& depth) {
  std::string key = parts[depth];
  std::string longer = key;
  for (size_t last = depth + 1; last < parts.size(); ++last) {
    longer += "." + parts[last];
    if (table.contains(longer) && (last + 1 == parts.size() || table.at(longer).is_structured())) {
      key = longer;
      depth = last;
    }
  }
  return key;
}

/// 1.10 is a version or a name, or nobody would have typed its last zero.
bool has_needless_zero(const std::string& typed) {
  const size_t point = typed.find('.');
  return point != std::string::npos && typed.size() > point + 2 && typed.ends_with('0') &&
         typed.find_first_not_of("0123456789.") == std::string::npos;
}

}  // namespace

std::string child_path(const std::string& path, std::string_view key) {
  return path.empty() ? std::string(key) : fmt("{}.{}", path, key);
}

const json::value& value_at(const json::object& tree, const std::string& path) {
  const auto parts = split(path, '.');
  const json::value* value = &member(tree, parts.front());
  for (size_t depth = 1; depth < parts.size(); ++depth) {
    auto index = parse_index(parts[depth]);
    if (const auto* array = value->if_array()) {
      const auto named = std::ranges::find(*array, parts[depth], element_name);
      if (named != array->end()) index = static_cast<size_t>(named - array->begin());
    }
    const bool in_array = value->is_array() && index && *index < value->get_array().size();
    const std::string key = value->is_object() ? take_key(value->get_object(), parts, depth) : "";
    value = in_array ? &value->get_array()[*index] : &member(*value, key);
  }
  return *value;
}

std::string element_name(const json::value& element) {
  const std::string name = text_of(member(element, "name"));
  return name.empty() ? fs::path(text_of(member(element, "plugin"))).stem().string() : name;
}

std::pair<std::string, json::value> parse_assignment(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw UsageError(fmt("'{}' is not KEY=VALUE, such as optimizer.learning_rate=1e-4.", assignment));
  }
  const std::string text(trim(assignment.substr(equals + 1)));
  return {std::string(trim(assignment.substr(0, equals))), parse_toml_value(text).value_or(json::value(text))};
}

Origin Document::origin_of(std::string path) const {
  for (;;) {
    if (const auto found = origins.find(path); found != origins.end()) return found->second;
    if (path.empty()) return {file, "/", ""};
    const size_t dot = path.rfind('.');
    path.resize(dot == std::string::npos ? 0 : dot);
  }
}

std::string Document::complaint(const std::string& path, const std::string& message) const {
  return fmt("{}: {}{}{}", origin_of(path).place, path, path.empty() ? "" : ": ", message);
}

std::string Document::assign(const std::string& key, const json::value& value, const Origin& origin) {
  const auto parts = split(replace_all(key, "\"", ""), '.');
  if (parts.size() > deepest_nesting || std::ranges::count(parts, "") > 0) {
    throw UsageError(fmt("{}: '{}' is not a key path, such as optimizer.learning_rate.", origin.place, key));
  }
  std::string path = parts.front();
  json::value* target = &tree[path];
  for (size_t depth = 1; depth < parts.size(); ++depth) {
    if (target->is_null()) {
      target->emplace_object();
      origins[path] = {origin.place, origin.directory, ""};
    }
    if (auto* array = target->if_array()) {
      const size_t index = find_element(*array, parts[depth], path, origin);
      path = child_path(path, std::to_string(index));
      target = &(*array)[index];
    } else if (auto* table = target->if_object()) {
      std::string name = take_key(*table, parts, depth);
      // Hydra takes model=resnet beside model.depth=50, which no nesting could hold.
      while (path == "model.args" && depth + 1 < parts.size() && !member(*table, name).is_null() &&
             member(*table, name).is_primitive())
        name += "." + parts[++depth];
      path = child_path(path, name);
      target = &(*table)[name];
    } else {
      throw UsageError(fmt("{}: {} is a single value, with no '{}' inside it.", origin.place, path, parts[depth]));
    }
  }
  const bool reads_as_text = target->is_null() ? has_needless_zero(origin.typed) &&
                                                     (path.starts_with("model.args.") || path.starts_with("model.env."))
                                               : target->is_string();
  if (target->is_structured()) forget_origins(*this, path);
  *target = value;
  origins[path] = origin;
  origins[path].reads_as_text = reads_as_text && !origin.typed.empty();
  return path;
}

std::string Document::assign(const std::string& assignment, const std::string& flag, const std::string& directory) {
  const auto [key, value] = parse_assignment(assignment);
  const std::string typed = value.is_structured() ? "" : std::string(trim(assignment.substr(assignment.find('=') + 1)));
  return assign(key, value, {std::string(trim(flag + " " + assignment)), directory, typed});
}

Document read_experiment(const fs::path& file) {
  std::vector<fs::path> chain;
  Document document = read_extending(file, chain);
  if (!document.tree.contains("name")) document.tree["name"] = file == "-" ? "run" : file.stem().string();
  return document;
}

}  // namespace engine
