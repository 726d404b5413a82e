#include "study/sweep_config.hpp"

#include "experiment/experiment.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

search::Space space_of(const std::vector<Axis>& axes) {
  std::vector<search::Dimension> dimensions;
  dimensions.reserve(axes.size());
  for (const Axis& axis : axes) dimensions.push_back(axis.dimension);
  return search::Space(std::move(dimensions));
}

struct Assignment {
  std::string key;
  json::value value;
  std::string path;  ///< where the value is written
};

std::vector<Assignment> assignments_at(const std::vector<Axis>& axes, const search::Point& point) {
  std::vector<Assignment> assignments;
  for (size_t index = 0; index < axes.size(); ++index) {
    if (point[index] == search::absent) continue;
    const Axis& axis = axes[index];
    const json::value value = axis.value_at(point[index]);
    const std::string path =
        axis.values.empty() ? axis.path : fmt("{}.{}", axis.path, static_cast<size_t>(point[index]));
    if (!axis.is_cases()) {
      assignments.push_back({axis.key, value, path});
      continue;
    }
    for (const auto& [key, item] : value.as_object()) assignments.push_back({key, item, child_path(path, key)});
  }
  return assignments;
}

void prepare_script(Document& experiment, const Goals& goals) {
  const Origin origin = experiment.origin_of("");
  json::array metrics;
  for (const std::string& name : goals.names()) {
    if (!is_measured(name)) {
      if (std::ranges::count(metrics, json::value(name)) == 0) metrics.emplace_back(name);
    } else if (value_at(experiment.tree, "model.warm").is_null()) {
      // A fork would seem quicker and smaller than a trial that had to import its libraries.
      experiment.assign("model.warm", false, origin);
    }
  }
  if (!metrics.empty() && value_at(experiment.tree, "fit.also_monitor").is_null())
    experiment.assign("fit.also_monitor", metrics, origin);
}

}  // namespace

SweepConfig::SweepConfig(Document document, NumberKinds kinds)
    : document_(std::move(document)),
      kinds_(std::move(kinds)),
      table_(resolve_sweep_table(document_)),
      axes_(read_axes(document_, kinds_)),
      space_(space_of(axes_)),
      starts_(read_starts(member(table_, "start_from"), axes_, document_)) {
  if (value_at(document_.tree, "sweep.method").is_null() && (!space_.is_finite() || table_.contains("learn_from")))
    table_["method"] = "auto";
  settings_ = sweep_settings(table_, document_);
  if (const int64_t size = space_.size(most_points + 1); size <= most_points) size_ = size;
  if (axes_.empty() && !value_at(document_.tree, "sweep").as_object().contains("repeats")) {
    throw UsageError(document_.complaint(
        "sweep.parameters", R"(name a key and its values, as in "optimizer.learning_rate" = [1e-3, 1e-2], )"
                            "or give [[sweep.cases]] or repeats."));
  }
  for (size_t start = 0; start < starts_.size(); ++start) {
    const search::Point point = point_of(starts_[start], document_.tree);
    for (size_t index = 0; index < axes_.size(); ++index) {
      if (point[index] != search::absent || !starts_[start].contains(axes_[index].key)) continue;
      throw UsageError(
          document_.complaint(fmt("sweep.start_from.{}.{}", start, axes_[index].key),
                              "its `when` does not hold at this point. Give the parameter that it names too."));
    }
  }
}

std::optional<int64_t> SweepConfig::planned() const {
  if (size_ && settings_.trials) return std::min(*size_, *settings_.trials);
  return size_ ? size_ : settings_.trials;
}

void SweepConfig::check_budget() const {
  const bool is_grid = settings_.method == search::Method::grid;
  for (const Axis& axis : axes_) {
    if (is_grid && axis.dimension.step == 0) {
      throw UsageError(document_.complaint(
          axis.path, R"(a grid cannot cover a range of real numbers. Add a step, or set sweep.method = "auto".)"));
    }
  }
  for (const Axis& axis : axes_) {
    for (size_t start = 0; axis.is_integer && start < starts_.size(); ++start) {
      const double value = number_of(member(starts_[start], axis.key));
      if (value > std::floor(value))
        throw UsageError(
            document_.complaint(fmt("sweep.start_from.{}.{}", start, axis.key), "this key takes integers."));
    }
  }
  if (planned() || settings_.epochs || settings_.time || settings_.target) return;
  throw UsageError(document_.complaint(
      "sweep.trials", is_grid ? fmt("the grid has more than {} points. Set this, or use fewer values.", most_points)
                              : "say when to end: trials = 50, epochs = 500, time = \"2h\", or a target."));
}

json::object SweepConfig::params_of(const search::Point& point) const {
  json::object params;
  for (Assignment& assignment : assignments_at(axes_, point)) params[assignment.key] = std::move(assignment.value);
  return params;
}

search::Point SweepConfig::point_of(const json::object& params, const json::object& usual) const {
  return space_.point_of([&](size_t index) {
    const Axis& axis = axes_[index];
    const json::value& value = params.contains(axis.key) ? params.at(axis.key) : value_at(usual, axis.key);
    return value.is_null() ? search::absent : axis.coordinate_of(value);
  });
}

bool SweepConfig::can_run(const search::Point& point) const {
  for (size_t index = 0; index < axes_.size(); ++index) {
    if (point[index] == search::absent) continue;
    if (axes_[index].values.empty() ? point[index] == search::unlisted : !space_[index].contains(point[index]))
      return false;
  }
  return true;
}

search::Point SweepConfig::start_at(const json::object& start, const search::Point& chosen) const {
  const search::Point given = point_of(start, document_.tree);
  return space_.point_of([&](size_t index) {
    if (start.contains(axes_[index].key) || space_[index].contains(given[index])) return given[index];
    return chosen[index] == search::absent ? space_[index].from_unit(0.5) : chosen[index];
  });
}

Document SweepConfig::experiment_at(const search::Point& point, int64_t repeat,
                                    std::map<std::string, std::string>* paths) const {
  // Without the sweep's lists, which may be long.
  Document experiment{.file = document_.file, .git = document_.git, .has_checked_paths = document_.has_checked_paths};
  for (const auto& [key, value] : document_.tree) {
    if (key != "sweep") experiment.tree[key] = value;
  }
  experiment.tree["sweep"] = first_objective(table_);
  const auto& origins = document_.origins;
  experiment.origins.insert(origins.begin(), origins.lower_bound("sweep."));
  experiment.origins.insert(origins.lower_bound("sweep/"), origins.end());

  auto assignments = assignments_at(axes_, point);
  // A whole table first, so that it does not undo a value inside it.
  std::ranges::stable_sort(assignments, {}, [](const Assignment& one) { return std::ranges::count(one.key, '.'); });
  for (const auto& [key, value, path] : assignments) {
    if (key == "case" && axes_.front().is_cases()) continue;
    if (key == "seed" && settings_.repeats > 1)
      throw UsageError(document_.complaint(path, "sweep.repeats varies the seed already. Keep one of the two."));
    const std::string assigned = experiment.assign(key, value, document_.origin_of(path));
    if (paths != nullptr) (*paths)[key] = assigned;
  }
  if (value_at(experiment.tree, "model.plugin") == "command") prepare_script(experiment, settings_.goals);
  // In case the point has replaced the list.
  add_default_callbacks(experiment);
  // Every point gets the same seeds, so that points differ only by their parameters.
  if (repeat > 0) {
    const json::value& first = member(experiment.tree, "seed");
    const uint64_t seed = (first.is_number() ? first.to_number<uint64_t>() : 0) + static_cast<uint64_t>(repeat);
    experiment.tree["seed"] = static_cast<int64_t>(seed % (uint64_t{1} << 63U));
  }
  return experiment;
}

Document with_ranking_of(const SweepConfig& ranked, const SweepConfig& other) {
  Document document = other.document();
  for (const char* key : {"monitor", "mode", "constraints"})
    document.tree.at("sweep").as_object()[key] = member(ranked.table(), key);
  return document;
}

bool has_other_space(const SweepConfig& one, const SweepConfig& other) {
  return one.number_kinds() != other.number_kinds() ||
         std::ranges::any_of(std::array{"parameters", "cases"}, [&](const char* key) {
           return dump_json(member(one.table(), key)) != dump_json(member(other.table(), key));
         });
}

}  // namespace engine
