#include "sweep/grid.hpp"

#include <set>

#include "experiment/engine_keys.hpp"
#include "experiment/key_checker.hpp"
#include "experiment/toml_writer.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr int64_t most_trials = 1'000'000;

}  // namespace

Grid::Grid(Document document) : document_(std::move(document)) {
  KeyChecker checker(document_);
  const json::value settings = checker.check(member(document_.tree, "sweep"), sweep_key(), "sweep");
  checker.throw_problems();
  settings_ = settings.as_object();
  add_axes(settings_.at("parameters").as_object(), "");
  if (axes_.empty())
    throw UsageError(document_.complaint("sweep.parameters",
                                         R"(name a key and its values: "optimizer.learning_rate" = [1e-3, 1e-2].)"));

  for (const Axis& axis : axes_) size_ = std::min(size_ * std::ssize(axis.values), most_trials + 1);
  if (const auto* budget = member(settings_, "trials").if_int64()) size_ = std::min(size_, *budget);
  if (size_ > most_trials) {
    throw UsageError(document_.complaint(
        "sweep.parameters",
        fmt("the grid has more than {} points. Set sweep.trials, or use fewer values.", most_trials)));
  }
}

void Grid::add_axes(const json::object& table, const std::string& prefix) {
  for (const auto& [name, value] : table) {
    const std::string key = child_path(prefix, name);
    const std::string path = "sweep.parameters." + key;
    const auto refuse = [&](const std::string& message) { return UsageError(document_.complaint(path, message)); };
    // A key path without its quotes arrives as nested tables.
    if (value.is_object() && !value.get_object().contains("min")) {
      add_axes(value.get_object(), key);
      continue;
    }
    if (!value.is_array() || value.get_array().empty())
      throw refuse("a grid needs a list of values, such as [64, 128].");
    if (key == "sweep" || key.starts_with("sweep.")) throw refuse("a sweep cannot vary its own settings.");
    std::set<std::string> seen;
    for (const auto& item : value.get_array()) {
      if (!seen.insert(inline_toml(item)).second) throw refuse(fmt("{} is listed twice.", inline_toml(item)));
    }
    axes_.push_back({key, path, value.get_array()});
  }
}

Grid::Point Grid::point(int64_t index) const {
  std::vector<size_t> choices(axes_.size());
  for (size_t axis = axes_.size(); axis-- > 0;) {
    const int64_t count = std::ssize(axes_[axis].values);
    choices[axis] = static_cast<size_t>(index % count);
    index /= count;
  }
  return point_with(choices);
}

std::vector<Document> Grid::every_value_once() const {
  std::vector<Document> documents;
  for (size_t round = 0;; ++round) {
    if (std::ranges::all_of(axes_, [&](const Axis& axis) { return round >= axis.values.size(); })) return documents;
    std::vector<size_t> choices;
    choices.reserve(axes_.size());
    for (const Axis& axis : axes_) choices.push_back(round % axis.values.size());
    documents.push_back(point_with(choices).document);
  }
}

Grid::Point Grid::point_with(const std::vector<size_t>& choices) const {
  // Without the sweep's lists, which may be long.
  Point point;
  point.document.file = document_.file;
  point.document.git = document_.git;
  for (const auto& [key, value] : document_.tree) {
    if (key != "sweep") point.document.tree[key] = value;
  }
  json::object& sweep = point.document.tree["sweep"].emplace_object();
  for (const char* key : {"monitor", "mode"}) sweep[key] = member(settings_, key);
  const auto& origins = document_.origins;
  point.document.origins.insert(origins.begin(), origins.lower_bound("sweep."));
  point.document.origins.insert(origins.lower_bound("sweep/"), origins.end());

  for (size_t index = 0; index < axes_.size(); ++index) {
    const Axis& axis = axes_[index];
    const json::value& value = axis.values[choices[index]];
    point.params[axis.key] = value;
    point.document.assign(axis.key, value, document_.origin_of(fmt("{}.{}", axis.path, choices[index])));
  }
  return point;
}

}  // namespace engine
