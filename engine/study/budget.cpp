#include "study/budget.hpp"

#include "study/reach.hpp"
#include "text/format.hpp"

namespace engine {

bool owes_a_repeat(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  if (sweep.points_made == 0 || sweep.repeats_made >= config.settings().repeats) return false;
  const auto last = study.entries().find(sweep.points_made);
  return last == study.entries().end() || !last->second.is_hopeless();
}

bool has_started_from(const SweepRecord& sweep, const json::object& start) {
  // As text, in which a NaN equals itself.
  return std::ranges::any_of(sweep.started_from,
                             [&](const json::object& one) { return dump_json(one) == dump_json(start); });
}

const json::object* next_start(const SweepRecord& sweep, const SweepConfig& config) {
  const auto next =
      std::ranges::find_if(config.starts(), [&](const json::object& start) { return !has_started_from(sweep, start); });
  return next == config.starts().end() ? nullptr : &*next;
}

std::optional<int64_t> points_planned(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  const auto untried = study.untried();
  const auto trials = config.settings().trials;
  if (!untried) return trials;
  // A start may lie outside the space.
  const int64_t left = std::max<int64_t>(*untried, next_start(sweep, config) != nullptr ? 1 : 0);
  return std::min(sweep.points_made + left, trials.value_or(most_points));
}

bool has_runs_left(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  return owes_a_repeat(sweep, config, study) ||
         sweep.points_made < points_planned(sweep, config, study).value_or(most_points);
}

search::Outlook outlook_of(const SweepRecord& sweep, const SweepConfig& config, const Study& study, int64_t running) {
  const SweepSettings& settings = config.settings();
  const auto planned = points_planned(sweep, config, study);
  // About what a point costs, on average, when they are thinned gently.
  const int64_t gentle_cost = std::max<int64_t>(study.length().epochs / 6, 2) * settings.repeats;
  search::Outlook outlook{.points = sweep.points_made,
                          .has_few_points = !settings.goals.objectives.empty() ||
                                            (planned && *planned * gentle_cost <= settings.epochs.value_or(INT64_MAX))};
  if (!has_runs_left(sweep, config, study)) outlook.phase = search::Outlook::Phase::finishing;

  // What the leader may need, while the others go on spending.
  const int64_t whole = study.length().epochs;
  const auto epochs = settings.epochs;
  const int64_t spent = epochs_spent(sweep, study);
  const bool has_few_epochs = epochs && *epochs - spent <= std::min(whole * running, *epochs / 2);
  const Seconds epoch_time = study.spent().seconds / std::max<int64_t>(study.spent().epochs, 1);
  const auto time = settings.time;
  const bool has_little_time = time && *time - sweep.seconds <= std::min<Seconds>(1.25 * epoch_time * whole, *time / 2);
  outlook.is_early = epochs && !outlook.has_few_points && spent < std::min(*epochs / 5, 2 * whole) &&
                     outlook.phase == search::Outlook::Phase::searching;
  if (has_few_epochs || has_little_time) outlook.phase = search::Outlook::Phase::last_stretch;
  return outlook;
}

AnyReason budget_spent(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  const SweepSettings& settings = config.settings();
  for (const int64_t number : study.leaders(1)) {
    const PointResult& leader = study.entries().at(number);
    if (settings.target && leader.status == TrialStatus::completed &&
        leader.mean <= study.signed_as_metric(*settings.target))
      return Reason::target_reached;
  }
  if (settings.epochs && epochs_spent(sweep, study) >= *settings.epochs) return Reason::epoch_limit;
  return settings.time && sweep.seconds >= *settings.time ? AnyReason(Reason::time_limit) : AnyReason();
}

Completion why_it_ends(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  const SweepSettings& settings = config.settings();
  if (sweep.closing == Reason::time_limit)
    return {State::completed, sweep.closing,
            fmt("The sweep's time, {}, is up.", human(settings.time.value_or(sweep.seconds)))};
  if (sweep.closing == Reason::epoch_limit)
    return {State::completed, sweep.closing,
            fmt("The sweep has spent its {}.", count_of(static_cast<size_t>(settings.epochs.value_or(0)), "epoch"))};
  if (sweep.closing == Reason::target_reached)
    return {State::completed, sweep.closing,
            fmt("The sweep has reached its target of {}.", settings.target.value_or(NAN))};
  if (!sweep.closing.empty()) return {State::completed, sweep.closing, "The sweep was stopped early by hand."};
  const bool wanted_more =
      settings.trials ? *settings.trials > sweep.points_made : settings.method != search::Method::grid;
  if (wanted_more && study.untried() == 0) {
    return {State::completed, Reason::space_exhausted,
            fmt("It has tried all there is, {}: space exhausted.",
                count_of(static_cast<size_t>(sweep.points_made), "point"))};
  }
  return {State::completed, Reason::finished, ""};
}

Completion completion_of(const SweepRecord& sweep, const SweepConfig& config, const Study& study) {
  if (const std::string key = study.unused_key(); !key.empty()) return unused_parameter(key);
  Completion completion = why_it_ends(sweep, config, study);
  if (study.winner()) return completion;
  for (const int64_t number : study.leaders(SIZE_MAX)) {
    const PointResult& entry = study.entries().at(number);
    const std::string violation =
        config.settings().goals.violation(entry.figures, entry.status != TrialStatus::violated);
    if (violation.empty()) continue;
    return {
        State::failed, Reason::no_score,
        fmt("No trial met the constraints. Run {}: {}. `engine set {} 'sweep.constraints=[...]'` ranks them by others.",
            label(entry.counted.front()), violation, label(sweep.id))};
  }
  const std::string& why = study.why_unscored().empty() ? completion.message : study.why_unscored();
  return {State::failed, Reason::no_score, std::string(trim("No trial completed with a score. " + why))};
}

Completion unused_parameter(const std::string& key) {
  return {State::failed, Reason::unused_parameter,
          fmt("{} never reached the script, so the trials do not differ by it. {}", key, how_to_pass(key))};
}

}  // namespace engine
