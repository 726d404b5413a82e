// The part of a study that judges trials by their reports.

#include <bit>
#include <engine_sdk/metric_name.hpp>
#include <ranges>

#include "study/study.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::optional<RunId> waiting_run(const PointResult& entry) {
  for (const auto& [id, trial] : entry.trials) {
    if (trial.is_waiting) return id;
  }
  return std::nullopt;
}

}  // namespace

void Study::reset_pruner() {
  if (const auto& rule = settings().pruner) pruner_.emplace(*rule);
  for (const auto& [number, entry] : entries_) promoter_.withdraw(number);
  longest_.reports = planned_.reports = 0;
}

void Study::tell_promoter(int64_t number) {
  if (!settings().promotes) return;
  const PointResult& entry = entries_.at(number);
  // Or it would keep those that can still win from going on.
  if (entry.status > TrialStatus::pruned || !settings().goals.violation(entry.figures, true).empty()) {
    promoter_.withdraw(number);
    return;
  }
  for (size_t rung = promoter_.rungs_reached(number); rung < entry.rungs.size(); ++rung)
    promoter_.enter(number, entry.rungs[rung].scores, entry.rungs[rung].projected);
  promoter_.set_waiting(number, waiting_run(entry).has_value());
}

std::optional<search::Verdict> Study::tell_pruner(const RunRecord& run, const EpochRecord& report) {
  const int64_t number = run.trial.point;
  PointResult& entry = entries_.at(number);
  if (!settings().prunes() || report.number() <= entry.last_report || !report.metrics.contains(monitor_))
    return std::nullopt;
  entry.last_report = report.number();
  // Before any training, points differ only by chance.
  if (report.step == 0) return std::nullopt;
  const double best = run.best ? number_of(member(run.best->metrics, monitor_)) : NAN;
  const int64_t epoch = report.epoch - report.earlier_epochs;
  std::vector<double> figures = settings().goals.figures_of(run);
  // By the time that it will have taken, or one that is bound to be too slow would first crowd out the rest.
  for (size_t index = 0; const std::string& name : settings().goals.names()) {
    if (name == "seconds" && run.epochs < unlimited_epochs && epoch > 0)
      figures[index] *= static_cast<double>(run.epochs) / static_cast<double>(epoch);
    ++index;
  }
  const search::Scores scores = settings().goals.scores(std::isfinite(best) ? signed_as_metric(best) : NAN, figures);
  entry.lowest.push_back(scores.losses.front());
  if (std::exchange(entry.fit, report.fit) != report.fit) entry.reports_in_fit = entry.reports_spared = 0;
  const int64_t reports = ++entry.reports_in_fit;

  if (reports == std::ssize(entry.lowest)) {
    const int64_t planned = run.epochs < unlimited_epochs && epoch > 0 ? reports * run.epochs / epoch : 0;
    planned_.reports = std::max(planned_.reports, planned);
    longest_.reports = std::max(longest_.reports, reports);
    if (std::has_single_bit(static_cast<uint64_t>(reports))) {
      entry.rungs.push_back({scores, search::projected_loss(entry.lowest, planned)});
      tell_promoter(number);
    }
  }
  if (!pruner_) return std::nullopt;
  if (epoch >= pruner_->min_epochs())
    return pruner_->report(number, {reports, entry.reports_spared + 1, scores, report.fit});
  ++entry.reports_spared;
  return std::nullopt;
}

void Study::replay(const RunRecord& run, const std::vector<EpochRecord>& curve) {
  RunRecord then{.trial = run.trial, .epochs = run.epochs, .memory = run.memory};
  const auto loss_in = [&](const EpochRecord& one) {
    return signed_as_metric(number_of(member(one.metrics, monitor_)));
  };
  for (const EpochRecord& report : curve) {
    then.seconds += report.seconds;
    for (const auto& [name, value] : report.metrics) then.metrics[name] = value;
    if (then.best && then.best->fit != report.fit) then.best.reset();
    if (std::isfinite(loss_in(report)) && (!then.best || loss_in(report) < loss_in(*then.best))) then.best = report;
    tell_pruner(then, report);
  }
}

Study::Verdict Study::judge(const RunRecord& run, const EpochRecord& report, bool is_last, bool can_wait,
                            search::Outlook outlook) {
  const int64_t number = run.trial.point;
  const PointResult& entry = entries_.at(number);
  const size_t rungs = entry.rungs.size();
  auto verdict = tell_pruner(run, report);
  const Trial& trial = entry.trials.at(run.id);
  const std::string violation = settings().goals.violation(trial.figures, true);
  const bool may_go_on = can_wait && settings().sets_trials_aside() && violation.empty();
  if (!entry.pruned_because.empty()) return {entry.pruned_because, may_go_on};

  outlook.length = length().reports;
  if (settings().promotes && entry.rungs.size() > rungs && promoter_.rungs_reached(number) > 0)
    verdict = promoter_.judge(number, may_go_on, outlook);
  const bool one_completed = std::ranges::count(entry.trials | std::views::values, State::completed, &Trial::state) > 0;
  const bool may_yet_validate =
      settings().monitor.empty() && !has_finisher_ && !engine_sdk::is_validation_metric(monitor_);
  if (is_last || one_completed) return {};
  std::string message;
  if (!violation.empty()) {
    message = fmt("By epoch {} {}.", report.epoch, violation);
  } else if (verdict && !may_yet_validate) {
    const std::string standing = verdict->better == 0
                                     ? "too few others had been tried to say that it is among the best"
                                     : fmt("{} of {} other points had done better{}", verdict->better, verdict->rivals,
                                           settings().goals.objectives.empty() ? "" : " in every objective");
    message =
        fmt("By epoch {} its {} {} was {:.4g}, and {}.{}", report.epoch, superlative(mode_), monitor_,
            signed_as_metric(trial.loss), standing, may_go_on ? " It is resumed if it later ranks well enough." : "");
  } else {
    return {};
  }
  update(number, [&](PointResult& pruned) { pruned.pruned_because = message; });
  return {message, may_go_on};
}

std::optional<RunId> Study::next_to_resume(search::Outlook outlook) const {
  outlook.length = length().reports;
  const auto number = promoter_.next(outlook);
  return number ? waiting_run(entries_.at(*number)) : std::nullopt;
}

std::vector<RunId> Study::all_waiting() const {
  std::vector<RunId> ids(cut_short_.begin(), cut_short_.end());
  for (const auto& [number, entry] : entries_) {
    if (const auto id = waiting_run(entry)) ids.push_back(*id);
  }
  return ids;
}

std::optional<RunId> Study::waiting_leader() const {
  const auto best = winner();
  for (auto rank = ranking_.lower_bound({TrialStatus::pruned, -HUGE_VAL, 0}); rank != ranking_.end(); ++rank) {
    const auto& [status, loss, number] = *rank;
    if (status != TrialStatus::pruned || loss >= (best ? entries_.at(*best).mean : HUGE_VAL)) break;
    const PointResult& entry = entries_.at(number);
    // A later fit's loss says nothing of the first's.
    if (best && entry.fit != entries_.at(*best).fit) continue;
    if (const auto id = waiting_run(entry); id && scores_of(entry).is_feasible()) return id;
  }
  return std::nullopt;
}

}  // namespace engine
