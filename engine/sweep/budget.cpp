#include "sweep/budget.hpp"

#include "sweep/reach.hpp"
#include "text/format.hpp"

namespace engine {

bool owes_a_repeat(const SweepRecord& sweep, const Design& design, const Study& study) {
  if (sweep.points_made == 0 || sweep.repeats_made >= design.settings().repeats) return false;
  const auto last = study.entries().find(sweep.points_made);
  return last == study.entries().end() || !last->second.is_hopeless();
}

bool has_runs_left(const SweepRecord& sweep, const Design& design, const Study& study) {
  return owes_a_repeat(sweep, design, study) || sweep.points_made < design.planned().value_or(most_points);
}

std::string budget_spent(const SweepRecord& sweep, const Design& design, const Study& study) {
  const SweepSettings& settings = design.settings();
  for (const int64_t number : study.leaders(1)) {
    const Entry& leader = study.entries().at(number);
    if (settings.target && leader.standing == Standing::completed &&
        leader.mean <= study.signed_as_metric(*settings.target))
      return "target_reached";
  }
  return settings.time && sweep.seconds >= *settings.time ? "time_limit" : "";
}

Completion why_it_ends(const SweepRecord& sweep, const Design& design) {
  const SweepSettings& settings = design.settings();
  if (sweep.closing == "time_limit")
    return {State::completed, sweep.closing,
            fmt("The sweep's time, {}, is up.", human(settings.time.value_or(sweep.seconds)))};
  if (sweep.closing == "target_reached")
    return {State::completed, sweep.closing,
            fmt("The sweep has reached its target of {}.", settings.target.value_or(NAN))};
  if (!sweep.closing.empty()) return {State::completed, sweep.closing, "The sweep was stopped early by hand."};
  const bool wanted_more =
      settings.trials ? *settings.trials > sweep.points_made : settings.method != search::Method::grid;
  if (wanted_more && design.size() == sweep.points_made) {
    return {State::completed, "space_exhausted",
            fmt("It has tried all there is, {}: space exhausted.",
                count_of(static_cast<size_t>(sweep.points_made), "point"))};
  }
  return {State::completed, "finished", ""};
}

Completion completion_of(const SweepRecord& sweep, const Design& design, const Study& study) {
  if (const std::string key = study.unused_key(); !key.empty()) return unused_parameter(key);
  Completion completion = why_it_ends(sweep, design);
  if (study.winner()) return completion;
  const std::string& why = study.why_unscored().empty() ? completion.message : study.why_unscored();
  return {State::failed, "no_score", std::string(trim("No trial completed with a score. " + why))};
}

Completion unused_parameter(const std::string& key) {
  return {State::failed, "unused_parameter",
          fmt("{} never reached the script, so the trials do not differ by it. {}", key, how_to_pass(key))};
}

}  // namespace engine
