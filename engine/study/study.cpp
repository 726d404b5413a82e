#include "study/study.hpp"

#include <engine_sdk/metric_name.hpp>
#include <ranges>

#include "study/reach.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// A sampler sees this many of the best points and of the latest, and all that are running.
constexpr size_t best_shown = 50;
constexpr size_t latest_shown = 150;

search::Observation observation_of(const PointResult& entry) {
  using enum search::Observation::Kind;
  if (entry.status >= TrialStatus::failed) return {entry.point, failed};
  // One that a person stopped has no score, but is not to be proposed again either.
  if (entry.status == TrialStatus::running || entry.status == TrialStatus::stopped) return {entry.point, pending};
  return std::isfinite(entry.mean) ? search::Observation{entry.point, scored, entry.mean}
                                   : search::Observation{entry.point, failed};
}

}  // namespace

std::string missing_metric(const RunRecord& run, const std::string& monitor) {
  if (run.state != State::completed || run.metrics.contains(monitor)) return "";
  std::vector<std::string> names;
  for (const auto& metric : run.metrics) names.emplace_back(metric.key());
  if (names.empty()) return fmt("It reports no metrics. `engine logs {}` shows what it printed.", label(run.id));
  return fmt("{} Its metrics are: {}. `engine set {} sweep.monitor=NAME` ranks the trials by one.",
             monitor.empty() ? "No sweep.monitor is named." : fmt("It does not report sweep.monitor, '{}'.", monitor),
             join(names, ", "), run.sweep ? label(*run.sweep) : "SWEEP");
}

void Study::update(int64_t number, const std::function<void(PointResult&)>& change) {
  PointResult& entry = entries_[number];
  const auto rank = [&] { return Rank{entry.status, std::isnan(entry.mean) ? HUGE_VAL : entry.mean, number}; };
  ranking_.erase(rank());
  change(entry);
  entry.assess(settings_.repeats);
  if (entry.trials.empty()) {
    entries_.erase(number);
  } else {
    ranking_.insert(rank());
  }
}

/// With no monitor named, a trial goes by `loss` until it first validates, and so does the sweep.
void Study::follow_monitor(const RunRecord& run) {
  if (!settings_.monitor.empty() || run.monitor.empty() || run.monitor == monitor_) return;
  if (!monitor_.empty() && engine_sdk::default_monitor({monitor_, run.monitor}) != run.monitor) return;
  monitor_ = run.monitor;
  mode_ = run.mode;
  if (settings_.pruner) pruner_.emplace(*settings_.pruner);
  for (const auto& [number, known] : entries_) {
    update(number, [](PointResult& entry) {
      entry.last_report = entry.reports_in_fit = entry.reports_spared = 0;
      entry.lowest.clear();
      for (auto& [id, trial] : entry.trials) {
        trial.loss = NAN;
        if (trial.state == State::completed) trial.state = State::failed;
      }
    });
  }
}

void Study::note(const RunRecord& run) {
  follow_monitor(run);
  Trial trial{.state = run.state, .epochs = run.epoch};
  if (const double best = run.best ? number_of(member(run.best->metrics, monitor_)) : NAN;
      run.best && std::isfinite(best)) {
    trial.loss = signed_as_metric(best);
    trial.best_epoch = run.best->epoch;
  }
  const bool failed = run.state == State::failed;
  // It has validated, by a metric whose direction is unknown, and its training loss would be a guess.
  const bool is_in_doubt = settings_.monitor.empty() && !engine_sdk::is_validation_metric(monitor_) &&
                           std::ranges::any_of(run.metrics, [](const auto& metric) {
                             return engine_sdk::is_validation_metric(metric.key());
                           });
  const bool unscored = run.state == State::completed && (std::isnan(trial.loss) || is_in_doubt);
  trial.is_infeasible = failed && is_infeasible(run.reason);
  const bool has_finished = run.state == State::completed || run.state == State::pruned;
  trial.diverged = (failed && run.reason == Reason::nan) || (has_finished && !run.diverged.empty()) ||
                   (unscored && !is_in_doubt && run.metrics.contains(monitor_));
  if (unscored || (has_finished && !surely_unused_key(run).empty())) trial.state = State::failed;
  if (failed || unscored || trial.diverged) {
    const std::string why = failed           ? (run.message.empty() ? run.reason.word() : run.message)
                            : trial.diverged ? "It has diverged."
                                             : missing_metric(run, is_in_doubt ? "" : monitor_);
    why_unscored_ = fmt("Run {}: {}", label(run.id), why);
  }
  has_finisher_ = has_finisher_ || run.state == State::completed;
  const auto is_unused = [&](std::string_view key) { return std::ranges::count(run.trial.unused, key) > 0; };
  for (const auto& [key, value] : has_finished ? run.params : json::object()) was_used_[key] |= !is_unused(key);
  if (trial.state == State::completed && run.trial.seed && is_unused("seed"))
    trial.unseeded_result = dump_json(json::array{run.metrics, run.best ? run.best->metrics : json::object()});
  update(run.trial.point, [&](PointResult& entry) {
    entry.point = run.trial.coordinates;
    entry.trials[run.id] = trial;
    if (run.state == State::pruned && entry.pruned_because.empty()) entry.pruned_because = run.message;
  });
}

void Study::recall(const RunRecord& run, const std::vector<EpochRecord>& curve) {
  const auto known = entries_.find(run.trial.point);
  if (known == entries_.end() || !known->second.trials.contains(run.id)) note(run);
  mark_tried(run.trial.coordinates);
  double lowest = NAN;
  int64_t fit = 0;
  for (const EpochRecord& report : curve) {
    if (std::exchange(fit, report.fit) != report.fit) lowest = NAN;
    const double loss = signed_as_metric(number_of(member(report.metrics, monitor_)));
    if (std::isfinite(loss)) lowest = std::fmin(lowest, loss);
    tell_pruner(run.trial.point, report, lowest);
  }
}

std::optional<search::Pruner::Verdict> Study::tell_pruner(int64_t number, const EpochRecord& report, double lowest) {
  PointResult& entry = entries_.at(number);
  if (!pruner_ || report.number() <= entry.last_report || !report.metrics.contains(monitor_)) return std::nullopt;
  entry.last_report = report.number();
  // Before any training, points differ only by chance.
  if (report.step == 0) return std::nullopt;
  entry.lowest.push_back(lowest);
  if (std::exchange(entry.fit, report.fit) != report.fit) entry.reports_in_fit = entry.reports_spared = 0;
  ++entry.reports_in_fit;
  if (report.epoch - report.earlier_epochs >= pruner_->min_epochs())
    return pruner_->report(number, {entry.reports_in_fit, entry.reports_spared + 1, lowest, report.fit});
  ++entry.reports_spared;
  return std::nullopt;
}

void Study::forget(const RunRecord& run) {
  update(run.trial.point, [&](PointResult& entry) { entry.trials.erase(run.id); });
}

std::string Study::judge(const RunRecord& run, const EpochRecord& report, bool is_last) {
  const PointResult& entry = entries_.at(run.trial.point);
  if (!entry.pruned_because.empty()) return entry.pruned_because;
  const double loss = entry.trials.at(run.id).loss;
  const auto verdict = tell_pruner(run.trial.point, report, loss);
  const bool one_completed = std::ranges::count(entry.trials | std::views::values, State::completed, &Trial::state) > 0;
  const bool may_yet_validate =
      settings_.monitor.empty() && !has_finisher_ && !engine_sdk::is_validation_metric(monitor_);
  if (!verdict || is_last || one_completed || may_yet_validate) return "";
  update(run.trial.point, [&](PointResult& pruned) {
    pruned.pruned_because =
        fmt("By epoch {} its {} {} was {:.4g}, and {} of {} other points had done better.", report.epoch,
            superlative(mode_), monitor_, signed_as_metric(loss), verdict->better, verdict->rivals);
  });
  return entry.pruned_because;
}

std::function<search::Point()> Study::chooser(int64_t number, const search::Point& previous,
                                              std::vector<search::Lead> leads) const {
  search::SamplerInput input{space_, settings_.seed, number, previous, {}, tried_, std::move(leads)};
  if (search::learns(settings_.method)) {
    std::set<int64_t> shown;
    for (const TrialStatus status :
         {TrialStatus::completed, TrialStatus::partial, TrialStatus::running, TrialStatus::pruned}) {
      size_t left = status == TrialStatus::running ? entries_.size() : best_shown;
      for (auto rank = ranking_.lower_bound({status, -HUGE_VAL, 0});
           rank != ranking_.end() && std::get<TrialStatus>(*rank) == status && left-- > 0; ++rank)
        shown.insert(std::get<int64_t>(*rank));
    }
    auto latest = entries_.rbegin();
    for (size_t count = 0; count < latest_shown && latest != entries_.rend(); ++count) shown.insert((latest++)->first);
    for (const int64_t point : shown) input.history.push_back(observation_of(entries_.at(point)));
  }
  return [method = settings_.method, input = std::move(input)] { return search::suggest(method, input); };
}

std::vector<int64_t> Study::leaders(size_t most) const {
  std::vector<int64_t> numbers;
  for (auto rank = ranking_.begin(); rank != ranking_.end() && numbers.size() < most; ++rank)
    numbers.push_back(std::get<int64_t>(*rank));
  return numbers;
}

std::optional<int64_t> Study::winner() const {
  if (ranking_.empty() || std::get<TrialStatus>(*ranking_.begin()) > TrialStatus::partial) return std::nullopt;
  return std::get<int64_t>(*ranking_.begin());
}

Study::Comparison Study::compare() const {
  Comparison comparison;
  for (const auto& [number, entry] : entries_) {
    if (entry.status == TrialStatus::pruned && !entry.lowest.empty())
      comparison.reports = std::min(comparison.reports.value_or(INT64_MAX), std::ssize(entry.lowest));
  }
  for (const auto& [number, entry] : entries_) {
    search::Observation observation = observation_of(entry);
    if (comparison.reports && observation.kind == search::Observation::Kind::scored) {
      if (entry.lowest.empty()) continue;
      observation.loss = entry.lowest[std::min(*comparison.reports, std::ssize(entry.lowest)) - 1];
    }
    if (std::isfinite(observation.loss)) comparison.observations.push_back(std::move(observation));
  }
  return comparison;
}

std::string Study::unused_key() const {
  const auto unused = std::ranges::find_if(was_used_, [](const auto& key) { return !key.second; });
  return unused == was_used_.end() ? "" : unused->first;
}

bool Study::has_identical_repeats(const RunRecord& run) const {
  const auto& trials = entries_.at(run.trial.point).trials;
  const std::string& result = trials.at(run.id).unseeded_result;
  return !result.empty() && std::ranges::count(trials | std::views::values, result, &Trial::unseeded_result) > 1;
}

}  // namespace engine
