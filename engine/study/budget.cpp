#include "study/budget.hpp"

#include "study/reach.hpp"
#include "text/format.hpp"

namespace engine {

bool owes_a_repeat(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  if (sweep.points_made == 0 || sweep.repeats_made >= config.settings().repeats) return false;
  const auto last = study.entries().find(sweep.points_made);
  return last == study.entries().end() || !last->second.is_hopeless();
}

bool has_runs_left(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  return owes_a_repeat(sweep, config, study) || sweep.points_made < config.planned().value_or(most_points);
}

AnyReason budget_spent(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  const SweepSettings& settings = config.settings();
  for (const int64_t number : study.leaders(1)) {
    const PointResult& leader = study.entries().at(number);
    if (settings.target && leader.status == TrialStatus::completed &&
        leader.mean <= study.signed_as_metric(*settings.target))
      return Reason::target_reached;
  }
  return settings.time && sweep.seconds >= *settings.time ? AnyReason(Reason::time_limit) : AnyReason();
}

Completion why_it_ends(const SweepRecord& sweep, const SweepConfig& config) {
  const SweepSettings& settings = config.settings();
  if (sweep.closing == Reason::time_limit)
    return {State::completed, sweep.closing,
            fmt("The sweep's time, {}, is up.", human(settings.time.value_or(sweep.seconds)))};
  if (sweep.closing == Reason::target_reached)
    return {State::completed, sweep.closing,
            fmt("The sweep has reached its target of {}.", settings.target.value_or(NAN))};
  if (!sweep.closing.empty()) return {State::completed, sweep.closing, "The sweep was stopped early by hand."};
  const bool wanted_more =
      settings.trials ? *settings.trials > sweep.points_made : settings.method != search::Method::grid;
  if (wanted_more && config.size() == sweep.points_made) {
    return {State::completed, Reason::space_exhausted,
            fmt("It has tried all there is, {}: space exhausted.",
                count_of(static_cast<size_t>(sweep.points_made), "point"))};
  }
  return {State::completed, Reason::finished, ""};
}

Completion completion_of(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  if (const std::string key = study.unused_key(); !key.empty()) return unused_parameter(key);
  Completion completion = why_it_ends(sweep, config);
  if (study.winner()) return completion;
  const std::string& why = study.why_unscored().empty() ? completion.message : study.why_unscored();
  return {State::failed, Reason::no_score, std::string(trim("No trial completed with a score. " + why))};
}

Completion unused_parameter(const std::string& key) {
  return {State::failed, Reason::unused_parameter,
          fmt("{} never reached the script, so the trials do not differ by it. {}", key, how_to_pass(key))};
}

}  // namespace engine
