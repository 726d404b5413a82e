#include "study/goals.hpp"

#include <charconv>
#include <cmath>

#include "run/error.hpp"
#include "run/scorer.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr size_t most_objectives = 4;
constexpr size_t most_constraints = 4;

json::array as_list(const json::value& value) {
  if (value.is_array()) return value.get_array();
  return value.is_null() ? json::array() : json::array(1, value);
}

std::optional<double> limit_in(const std::string& name, std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_bare = error == std::errc() && end == text.data() + text.size() && std::isfinite(number);
  if (name == "peak_memory") {
    const auto size = is_bare ? std::nullopt : parse_size(text);
    return size ? std::optional(static_cast<double>(size->count())) : std::nullopt;
  }
  if (is_bare) return number;
  const auto time = name == "seconds" ? parse_duration(text) : std::nullopt;
  return time ? std::optional(time->count()) : std::nullopt;
}

Constraint read_constraint(const std::string& given, const std::string& path, const Document& document) {
  const std::string text = replace_all(replace_all(given, "≤", "<="), "≥", ">=");
  const size_t at = text.find_first_of("<>");
  const std::string name(trim(text.substr(0, at)));
  if (at == std::string::npos || name.empty() || text.find_first_of("<>", at + 1) != std::string::npos) {
    throw UsageError(document.complaint(
        path, fmt(R"('{}' is not a name, one of <, <=, > and >=, and a limit, as in "peak_memory < 8GiB".)", given)));
  }
  const bool is_strict = !text.substr(at + 1).starts_with('=');
  const std::string rest(trim(text.substr(at + (is_strict ? 1 : 2))));
  const auto limit = limit_in(name, rest);
  if (!limit) {
    const char* expected = name == "peak_memory" ? "a size such as 8GiB"
                           : name == "seconds"   ? "a time such as 90 or 10m"
                                                 : "a plain number, since only seconds and peak_memory take a unit";
    throw UsageError(document.complaint(path, fmt("the limit of {} must be {}, and is '{}'.", name, expected, rest)));
  }
  const double sign = text[at] == '<' ? 1 : -1;
  return {std::string(trim(given)), name, sign, is_strict ? std::nextafter(*limit, -sign * HUGE_VAL) : *limit};
}

double figure_of(const RunRecord& run, const std::string& name) {
  if (name == "seconds") return run.seconds.count();
  if (name == "peak_memory") {
    // Until then, it is only what the process took to start.
    if (run.state == State::running && !run.memory.measured) return NAN;
    const Footprint& peak = run.memory.peak;
    const Bytes most = peak.device.is_zero() ? peak.host : peak.device;
    return most.is_zero() ? NAN : static_cast<double>(most.count());
  }
  const bool is_of_best = !run.summary.contains(name) && run.best && run.best->metrics.contains(name);
  return number_of(member(is_of_best ? run.best->metrics : run.metrics, name));
}

}  // namespace

bool is_measured(const std::string& name) { return name == "seconds" || name == "peak_memory"; }

std::string figure_text(const std::string& name, double value) {
  if (!is_measured(name) || !std::isfinite(value)) return fmt("{:.4g}", value);
  return name == "seconds" ? human(Seconds(value)) : human(Bytes(static_cast<uint64_t>(value)));
}

std::vector<std::string> Goals::names() const {
  std::vector<std::string> all;
  all.reserve(objectives.size() + constraints.size());
  for (const Objective& objective : objectives) all.push_back(objective.monitor);
  for (const Constraint& constraint : constraints) all.push_back(constraint.name);
  return all;
}

std::vector<double> Goals::figures_of(const RunRecord& run) const {
  std::vector<double> figures;
  for (const std::string& name : names()) figures.push_back(figure_of(run, name));
  return figures;
}

search::Scores Goals::scores(double loss, const std::vector<double>& figures) const {
  search::Scores all{{loss}};
  auto figure = figures.begin();
  for (const Objective& objective : objectives) all.losses.push_back((objective.mode == "max" ? -1 : 1) * *figure++);
  for (const Constraint& constraint : constraints) all.excesses.push_back(constraint.excess(*figure++));
  return all;
}

std::string Goals::violation(const std::vector<double>& figures, bool for_good) const {
  for (size_t index = 0; index < constraints.size(); ++index) {
    const Constraint& constraint = constraints[index];
    const double figure = figures[objectives.size() + index];
    if (constraint.excess(figure) > 0 && (!for_good || (is_measured(constraint.name) && constraint.sign > 0)))
      return fmt("its {} was {}, against {}", constraint.name, figure_text(constraint.name, figure), constraint.text);
  }
  return "";
}

Goals read_goals(const json::object& table, const Document& document) {
  const auto refuse = [&](const char* key, const std::string& message) {
    throw UsageError(document.complaint(child_path("sweep", key), message));
  };
  const json::array monitors = as_list(member(table, "monitor"));
  const json::array modes = as_list(member(table, "mode"));
  if (member(table, "monitor").is_array() && (monitors.empty() || monitors.size() > most_objectives))
    refuse("monitor", fmt("list from 1 to {} metrics.", most_objectives));
  if (modes.size() != std::max<size_t>(monitors.size(), 1) && member(table, "mode") != "auto")
    refuse("mode", R"(give one for each of sweep.monitor, as in mode = ["max", "min"].)");
  if (monitors.size() > 1 && table.contains("target"))
    refuse("target", "this is for one objective. End a sweep of several by trials, epochs or time.");

  Goals goals;
  for (size_t index = 0; index < std::max<size_t>(monitors.size(), 1); ++index) {
    const std::string monitor = monitors.empty() ? "" : text_of(monitors[index]);
    if (std::ranges::count(goals.objectives, monitor, &Objective::monitor) > 0)
      refuse("monitor", fmt("'{}' is listed twice.", monitor));
    goals.objectives.push_back({monitor, index < modes.size() ? text_of(modes[index]) : "auto"});
  }
  if (monitors.size() > 1 && is_measured(goals.objectives.front().monitor))
    refuse("monitor", "put a metric of the model first. That one picks each trial's best epoch.");
  const json::array constraints = as_list(member(table, "constraints"));
  if (constraints.size() > most_constraints)
    refuse("constraints", fmt("there cannot be more than {}.", most_constraints));
  for (const json::value& text : constraints)
    goals.constraints.push_back(read_constraint(text_of(text), "sweep.constraints", document));
  return goals;
}

json::object first_objective(const json::value& table) {
  json::object first;
  for (const char* key : {"monitor", "mode"}) {
    const json::array all = as_list(member(table, key));
    first[key] = all.empty() ? json::value() : all.front();
  }
  return first;
}

void settle_objectives(Document& document, const json::object& first, const Directions& declared) {
  json::object& table = document.tree.at("sweep").as_object();
  const json::array monitors = as_list(member(table, "monitor"));
  if (monitors.size() < 2) {
    for (const char* key : {"monitor", "mode"}) table[key] = member(first, key);
    return;
  }
  json::array modes = as_list(member(table, "mode"));
  modes.resize(monitors.size(), "auto");
  modes.front() = member(first, "mode");
  for (size_t index = 0; index < modes.size(); ++index) {
    if (modes[index] != "auto") continue;
    const std::string name = text_of(monitors[index]);
    const auto known = is_measured(name) ? "min" : mode_of(name, declared);
    if (!known) {
      throw UsageError(document.complaint(
          "sweep.monitor", fmt("the name '{}' does not say whether higher or lower is better. Add a mode for each, as "
                               R"(in mode = ["max", "min"].)",
                               name)));
    }
    modes[index] = *known;
  }
  table["mode"] = std::move(modes);
}

}  // namespace engine
