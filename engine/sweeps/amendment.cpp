#include "sweeps/amendment.hpp"

#include "run/error.hpp"
#include "study/budget.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {

namespace {

constexpr std::array budget_keys{"trials", "epochs", "time", "target", "max_parallel"};
constexpr std::array space_keys{"parameters", "cases", "start_from"};
constexpr std::array ranking_keys{"monitor", "mode", "constraints"};

/// Each metric keeps the direction that it had.
json::value modes_for(const json::value& monitors, const Sweep& sweep) {
  std::vector<Objective> known = sweep.config->settings().goals.objectives;
  known.push_back({sweep.study.monitor(), sweep.config->settings().mode});
  const auto mode_for = [&](const json::value& monitor) {
    const auto found = std::ranges::find(known, text_of(monitor), &Objective::monitor);
    return json::value(found == known.end() ? "auto" : found->mode);
  };
  if (!monitors.is_array()) return mode_for(monitors);
  json::array modes;
  for (const json::value& monitor : monitors.get_array()) modes.push_back(mode_for(monitor));
  return modes;
}

/// Its trials would pass for ones with the file's value.
void refuse_dropped_keys(const SweepConfig& before, const SweepConfig& after) {
  for (const Axis& axis : before.axes()) {
    if (std::ranges::count(after.axes(), axis.key, &Axis::key) == 0)
      throw UsageError(
          fmt("{} cannot be dropped once a sweep has begun. To fix it, give it a list of one value.", axis.path));
  }
}

/// Trials are known by their case's name, so a name must keep its meaning.
void refuse_changed_cases(const SweepConfig& before, const SweepConfig& after) {
  const auto cases_of = [](const SweepConfig& config) {
    return !config.axes().empty() && config.axes().front().is_cases() ? config.axes().front().values : json::array();
  };
  for (const json::value& old : cases_of(before)) {
    for (const json::value& now : cases_of(after)) {
      if (member(old, "case") != member(now, "case") || old == now) continue;
      throw UsageError(fmt("the case '{}' cannot change once a sweep has begun. Add one with another name.",
                           text_of(member(old, "case"))));
    }
  }
}

}  // namespace

SweepAmendment amend_sweep(const Sweep& sweep, const std::vector<std::string>& assignments,
                           const std::string& directory) {
  Document document = sweep.config->document();
  SweepAmendment amendment;
  std::set<std::string> paths;
  for (const auto& assignment : assignments) {
    const std::string path = document.assign(assignment, "", directory);
    paths.insert(path);
    const auto parts = split(path, '.');
    const auto is_among = [&](const auto& keys) {
      return parts.size() > 1 && parts[0] == "sweep" && std::ranges::count(keys, parts[1]) > 0;
    };
    amendment.changes_space = amendment.changes_space || is_among(space_keys);
    amendment.changes_budget = amendment.changes_budget || is_among(budget_keys) || is_among(space_keys);
    amendment.changes_ranking = amendment.changes_ranking || is_among(ranking_keys);
    if (is_among(budget_keys) || is_among(space_keys) || is_among(ranking_keys)) continue;
    std::vector<std::string> changeable(budget_keys.begin(), budget_keys.end());
    changeable.insert(changeable.end(), space_keys.begin(), space_keys.end());
    changeable.insert(changeable.end(), ranking_keys.begin(), ranking_keys.end());
    throw UsageError(fmt("{0} cannot change once a sweep has begun. These can: sweep.{1}.{2}", path,
                         join(changeable, ", sweep."),
                         parts[0] == "sweep" ? suggest(parts.back(), changeable)
                                             : fmt(" For the values that it tries, set sweep.parameters.{}.", path)));
  }
  json::object& table = document.tree.at("sweep").as_object();
  if (paths.contains("sweep.monitor")) {
    if (!paths.contains("sweep.mode")) table["mode"] = modes_for(member(table, "monitor"), sweep);
    // It was the old metric's.
    if (!paths.contains("sweep.target") && text_of(member(table, "monitor")) != sweep.study.monitor())
      table.erase("target");
  }
  // Those that have been tried must not keep their values from being dropped.
  if (!paths.contains("sweep.start_from") && table.contains("start_from")) {
    json::array left;
    for (const json::object& start : sweep.config->starts()) {
      if (!has_started_from(sweep.record, start)) left.emplace_back(start);
    }
    if (amendment.changes_space) table["start_from"] = std::move(left);
  }
  NumberKinds kinds = sweep.spec.integer_keys;
  if (amendment.changes_space) {
    // Or a range that becomes a list would turn a search into a grid.
    if (search::learns(sweep.config->settings().method)) table["method"] = sweep.config->table().at("method");
    // A script's range of integers may be written anew as one of real numbers.
    std::erase_if(kinds, [](const auto& kind) { return kind.second; });
  }
  amendment.config = std::make_shared<SweepConfig>(std::move(document), std::move(kinds));
  refuse_dropped_keys(*sweep.config, *amendment.config);
  refuse_changed_cases(*sweep.config, *amendment.config);
  return amendment;
}

void refuse_if_spent(const Sweep& sweep, const std::shared_ptr<const SweepConfig>& config, bool has_trials_to_resume) {
  const SweepRecord& record = sweep.record;
  const std::string id = label(record.id);
  std::optional<Study> changed;
  if (has_other_space(*sweep.config, *config)) changed.emplace(sweep.study).change_space(config);
  const Study& study = changed ? *changed : sweep.study;
  const AnyReason spent = budget_spent(record, *config, study);
  const bool has_work = has_trials_to_resume || !study.cut_short().empty() || has_runs_left(record, *config, study) ||
                        study.next_to_resume(outlook_of(record, *config, study, 1));
  if (spent.empty() && has_work) return;
  if (spent.empty() && study.untried() == 0 && next_start(record, *config) == nullptr)
    throw std::runtime_error(
        fmt("{0} is {1}, and has tried every point: space exhausted. `engine resume {0} --set "
            "'sweep.parameters.KEY=[...]'` gives it more.",
            id, label(record.state)));
  const std::string more = spent.empty()                  ? fmt("trials={}", 2 * record.points_made)
                           : spent == Reason::epoch_limit ? fmt("epochs={}", 2 * epochs_spent(record, study))
                           : spent == Reason::time_limit  ? "time=LONGER"
                                                          : "target=BETTER";
  throw std::runtime_error(
      fmt("{0} is {2}, and its budget is spent, so nothing was changed. `engine resume {0} --set sweep.{1}`, with any "
          "other --set, takes it further.",
          id, more, label(record.state)));
}

}  // namespace engine
