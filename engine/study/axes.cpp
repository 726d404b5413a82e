#include "study/axes.hpp"

#include <cmath>
#include <functional>
#include <set>

#include "experiment/key_checker.hpp"
#include "experiment/toml_writer.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

constexpr size_t most_axes = 200;

using IsLeaf = std::function<bool(const std::string& key, const json::object& table)>;

/// A key path without its quotes arrives as nested tables.
void flatten(const json::object& table, const std::string& prefix, const IsLeaf& is_leaf, json::object& into) {
  for (const auto& [name, value] : table) {
    if (value.is_object() && !is_leaf(child_path(prefix, name), value.get_object())) {
      flatten(value.get_object(), child_path(prefix, name), is_leaf, into);
    } else {
      into[child_path(prefix, name)] = value;
    }
  }
}

json::object flattened(const json::value& table, const IsLeaf& is_leaf) {
  json::object flat;
  if (table.is_object()) flatten(table.get_object(), "", is_leaf, flat);
  return flat;
}

bool is_empty(const std::string&, const json::object& table) { return table.empty(); }

bool describes_values(const std::string&, const json::object& table) {
  return table.empty() || table.contains("values") || table.contains("when") ||
         std::ranges::any_of(table, [](const auto& entry) { return entry.value().is_number(); }) ||
         member(table, "min").is_string();
}

bool same_value(const json::value& a, const json::value& b) {
  return a.is_number() && b.is_number() ? number_of(a) == number_of(b) : a == b;
}

bool is_sorted_numbers(const json::array& values) {
  const auto number = [](const json::value& value) { return number_of(value); };
  return values.size() > 2 && std::ranges::all_of(values, [](const json::value& value) { return value.is_number(); }) &&
         (std::ranges::is_sorted(values, std::less{}, number) ||
          std::ranges::is_sorted(values, std::greater{}, number));
}

class AxisReader {
 public:
  AxisReader(const Document& document, const NumberKinds& kinds)
      : document_(document),
        kinds_(kinds),
        parameters_(flattened(value_at(document.tree, "sweep.parameters"), describes_values)) {}

  std::vector<Axis> read() {
    if (parameters_.size() > most_axes) refuse("sweep.parameters", fmt("there cannot be more than {}.", most_axes));
    if (const auto* cases = value_at(document_.tree, "sweep.cases").if_array()) add_cases(*cases);
    for (const auto& [key, given] : parameters_) add(key);
    return std::move(axes_);
  }

 private:
  [[noreturn]] void refuse(const std::string& path, const std::string& message) const {
    throw UsageError(document_.complaint(path, message));
  }

  void check_key(std::string_view key, const std::string& path) const {
    if (key == "sweep" || key.starts_with("sweep.")) refuse(path, "a sweep cannot vary its own settings.");
  }

  void add_cases(const json::array& cases) {
    Axis axis{.key = "case", .path = "sweep.cases"};
    if (cases.empty()) refuse(axis.path, "list at least one, or remove the key.");
    for (const json::value& given : cases) {
      const std::string path = fmt("sweep.cases.{}", axis.values.size());
      const std::string name = text_of(member(given, "name"));
      if (name.empty()) refuse(path, R"(a case needs a name, such as name = "no-dropout".)");
      if (!axis.indices.emplace(inline_toml(json::value(name)), axis.values.size()).second)
        refuse(path + ".name", fmt("'{}' is the name of an earlier case too.", name));
      json::object values{{"case", name}};
      for (const auto& [key, value] : flattened(given, is_empty)) {
        check_key(key, child_path(path, key));
        if (parameters_.contains(key) && member(member(parameters_, key), "when").is_null())
          refuse(child_path(path, key), "sweep.parameters varies this key too. Keep it in one place.");
        if (key != "name") values[key] = value;
      }
      axis.values.push_back(std::move(values));
    }
    axis.dimension = search::Dimension::list(cases.size(), false);
    axes_.push_back(std::move(axis));
  }

  /// Gives the axis's index.
  size_t add(const std::string& key) {
    if (const auto known = std::ranges::find(axes_, key, &Axis::key); known != axes_.end())
      return static_cast<size_t>(known - axes_.begin());
    Axis axis{.key = key, .path = "sweep.parameters." + key};
    if (!begun_.insert(key).second) refuse(axis.path, "its `when` leads back to itself.");
    check_key(key, axis.path);
    const json::value& given = parameters_.at(key);
    if (given.is_object()) {
      read_table(axis, given.get_object());
    } else {
      read_list(axis, given);
    }
    axes_.push_back(std::move(axis));
    return axes_.size() - 1;
  }

  void read_list(Axis& axis, const json::value& list) const {
    if (!list.is_array() || list.get_array().empty())
      refuse(axis.path, "expected a list such as [64, 128], or a range such as { min = 1e-4, max = 0.1, log = true }.");
    for (const auto& item : list.get_array()) {
      if (!axis.indices.emplace(inline_toml(item), axis.indices.size()).second)
        refuse(axis.path, fmt("{} is listed twice.", inline_toml(item)));
    }
    axis.values = list.get_array();
    axis.dimension = search::Dimension::list(axis.values.size(), is_sorted_numbers(axis.values));
  }

  void read_table(Axis& axis, const json::object& table) {
    const std::string path = axis.path;
    const bool is_list = table.contains("values");
    Key declared{.type = KeyType::table,
                 .children = {{.name = "values", .type = KeyType::array}, {.name = "when", .type = KeyType::map}}};
    if (!is_list) {
      for (const char* end : {"min", "max"})
        declared.children.push_back({end, KeyType::number, "One end of the range", "", "[-1e15, 1e15]", {}, {}, true});
      declared.children.push_back({.name = "step", .type = KeyType::number, .range = "(0, inf)"});
      declared.children.push_back({.name = "log", .type = KeyType::boolean});
    }
    KeyChecker checker(document_);
    checker.check(table, declared, path);
    checker.throw_problems();
    if (is_list) {
      axis.path += ".values";
      read_list(axis, table.at("values"));
    } else {
      read_range(axis, table);
    }
    for (const auto& [parent, allowed] :
         flattened(member(table, "when"),
                   [&](const std::string& key, const json::object&) { return parameters_.contains(key); }))
      axis.dimension.conditions.push_back(read_condition(parent, allowed, child_path(path + ".when", parent)));
  }

  void read_range(Axis& axis, const json::object& table) const {
    const json::value& step = member(table, "step");
    search::Dimension& range = axis.dimension;
    range = {number_of(table.at("min")), number_of(table.at("max")), step.is_null() ? 0 : number_of(step),
             member(table, "log") == json::value(true)};
    axis.has_step = !step.is_null();
    const auto kind = kinds_.find(axis.key);
    axis.is_integer = kind != kinds_.end()
                          ? kind->second
                          : table.at("min").is_int64() && table.at("max").is_int64() && !step.is_double();
    if (axis.is_integer && range.step == 0) range.step = 1;
    if (axis.is_integer && (range.low != std::floor(range.low) || range.step != std::floor(range.step)))
      refuse(axis.path, "this key takes integers, so min and step must be whole.");
    if (range.low >= range.high) refuse(axis.path, "min must be less than max.");
    if (range.log && range.low <= 0) refuse(axis.path, "with log = true, min must be above 0.");
    if (range.step > (range.high - range.low) * (1 + 1e-9)) refuse(axis.path, "step is wider than the range.");
    if (range.step > 0 && (range.high - range.low) / range.step > 1e12) refuse(axis.path, "step is too fine.");
  }

  search::Condition read_condition(const std::string& key, const json::value& allowed, const std::string& path) {
    if (!parameters_.contains(key) && std::ranges::count(axes_, key, &Axis::key) == 0) {
      std::vector<std::string> keys;
      for (const auto& entry : parameters_) keys.emplace_back(entry.key());
      refuse(path, "a condition must name a parameter of this sweep, or \"case\"." + suggest(key, keys));
    }
    search::Condition condition{add(key)};
    const Axis& parent = axes_[condition.parent];
    if (parent.values.empty()) refuse(path, "a condition needs a parameter with a list of values, not a range.");
    condition.allows.resize(parent.values.size());
    for (const json::value& wanted : allowed.is_array() ? allowed.get_array() : json::array{allowed}) {
      bool found = false;
      for (size_t index = 0; index < parent.values.size(); ++index) {
        const json::value& value = parent.values[index];
        // A table goes by its name or its type.
        if (same_value(value, wanted) || member(value, "case") == wanted || member(value, "type") == wanted)
          condition.allows[index] = found = true;
      }
      if (!found) refuse(path, fmt("{} is not one of that parameter's values.", inline_toml(wanted)));
    }
    if (std::ranges::count(condition.allows, true) == 0) refuse(path, "list at least one value.");
    return condition;
  }

  const Document& document_;
  const NumberKinds& kinds_;
  json::object parameters_;
  std::set<std::string> begun_;
  std::vector<Axis> axes_;
};

}  // namespace

json::value Axis::value_at(double coordinate) const {
  if (!values.empty()) return values.at(static_cast<size_t>(coordinate));
  return is_integer ? json::value(static_cast<int64_t>(coordinate)) : json::value(coordinate);
}

double Axis::coordinate_of(const json::value& value) const {
  if (values.empty()) return value.is_number() ? number_of(value) : search::unlisted;
  if (const auto found = indices.find(inline_toml(value)); found != indices.end())
    return static_cast<double>(found->second);
  const auto alike = std::ranges::find_if(values, [&](const json::value& one) { return same_value(one, value); });
  if (alike != values.end()) return static_cast<double>(alike - values.begin());
  if (!dimension.is_ordered || !value.is_number()) return search::unlisted;
  const double sign = number_of(values.front()) < number_of(values.back()) ? 1 : -1;
  const auto before = std::ranges::count_if(
      values, [&](const json::value& one) { return sign * number_of(one) < sign * number_of(value); });
  if (before == 0 || before == std::ssize(values)) return before == 0 ? -1 : static_cast<double>(before);
  const double last = number_of(values[before - 1]);
  return static_cast<double>(before - 1) + ((number_of(value) - last) / (number_of(values[before]) - last));
}

std::vector<json::object> read_starts(const json::value& starts, const std::vector<Axis>& axes,
                                      const Document& document) {
  std::vector<std::string> keys;
  keys.reserve(axes.size());
  for (const Axis& axis : axes) keys.push_back(axis.key);
  std::vector<json::object> all;
  for (const json::value& start : starts.is_array() ? starts.get_array() : json::array()) {
    all.push_back(flattened(start, [&](const std::string& key, const json::object& table) {
      return table.empty() || std::ranges::count(keys, key) > 0;
    }));
    for (const auto& [key, value] : all.back()) {
      const auto refuse = [&, path = fmt("sweep.start_from.{}.{}", all.size() - 1, std::string_view(key))](
                              const std::string& message) { return UsageError(document.complaint(path, message)); };
      const auto axis = std::ranges::find(axes, std::string_view(key), &Axis::key);
      if (axis == axes.end()) throw refuse("the sweep does not vary this key." + suggest(std::string(key), keys));
      const double coordinate = axis->coordinate_of(value);
      if (!axis->values.empty() && !axis->dimension.contains(coordinate))
        throw refuse(fmt("{} is not in {}. Add it there.", inline_toml(value), axis->path));
      if (axis->values.empty() && (!value.is_number() || !std::isfinite(coordinate) || std::abs(coordinate) > 1e15))
        throw refuse(fmt("expected a number, found {}.", inline_toml(value)));
    }
  }
  return all;
}

std::vector<Axis> read_axes(const Document& document, const NumberKinds& kinds) {
  return AxisReader(document, kinds).read();
}

void refuse_if_ambiguous(const Axis& axis, const Document& document) {
  const search::Dimension& range = axis.dimension;
  const bool looks_real = (range.low >= -1 && range.high <= 1) || value_at(document.tree, axis.key).is_double();
  if (!axis.is_integer || axis.has_step || !looks_real) return;
  throw UsageError(document.complaint(
      axis.path,
      fmt("is it any number from {0} to {1}, or only the whole ones? Write min = {0}.0, max = {1}.0 for any, or add "
          "step = 1 for whole numbers.",
          static_cast<int64_t>(range.low), static_cast<int64_t>(range.high))));
}

}  // namespace engine
