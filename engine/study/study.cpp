#include "study/study.hpp"

#include <engine_sdk/metric_name.hpp>
#include <ranges>

#include "study/reach.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr size_t longest_cause = 300;

}  // namespace

std::string missing_metric(const RunRecord& run, const std::string& monitor, const Goals& goals) {
  if (run.state != State::completed) return "";
  std::vector<std::string> names;
  for (const auto& metric : run.metrics) names.emplace_back(metric.key());
  if (run.metrics.contains(monitor)) {
    const std::vector<std::string> wanted = goals.names();
    const std::vector<double> figures = goals.figures_of(run);
    for (size_t index = 0; index < wanted.size(); ++index) {
      if (!std::isnan(figures[index]) || run.metrics.contains(wanted[index])) continue;
      if (is_measured(wanted[index])) return fmt("Its {} could not be measured.", wanted[index]);
      return fmt("It does not report '{}', of sweep.{}. Its metrics are: {}.", wanted[index],
                 index < goals.objectives.size() ? "monitor" : "constraints", join(names, ", "));
    }
    return "";
  }
  if (names.empty())
    return fmt("It reports no metrics. `engine logs {}` shows what it printed; give --monitor the name that it prints.",
               label(run.id));
  return fmt("{} Its metrics are: {}. `engine set {} sweep.monitor=NAME` ranks the trials by one.",
             monitor.empty() ? "No sweep.monitor is named." : fmt("It does not report sweep.monitor, '{}'.", monitor),
             join(names, ", "), run.sweep ? label(*run.sweep) : "SWEEP");
}

int64_t epochs_charged(const Trial& trial) { return std::max<int64_t>(trial.epochs, has_ended(trial.state) ? 1 : 0); }

Study::Study(std::shared_ptr<const SweepConfig> config, std::vector<Lesson> lessons)
    : config_(std::move(config)), lessons_(std::move(lessons)), monitor_(settings().monitor) {
  mode_ = settings().mode == "auto" ? mode_of(monitor_, {}).value_or("min") : settings().mode;
  reset_pruner();
}

void Study::update(int64_t number, const std::function<void(PointResult&)>& change) {
  PointResult& entry = entries_[number];
  const auto rank = [&] { return Rank{entry.status, std::isnan(entry.mean) ? HUGE_VAL : entry.mean, number}; };
  const auto charge = [&](int sign) {
    for (const auto& [id, trial] : entry.trials) {
      spent_.epochs += sign * epochs_charged(trial);
      spent_.seconds += sign * trial.seconds;
    }
  };
  ranking_.erase(rank());
  charge(-1);
  change(entry);
  charge(1);
  entry.assess(settings().repeats, settings().goals);
  tell_promoter(number);
  if (entry.trials.empty()) {
    entries_.erase(number);
  } else {
    ranking_.insert(rank());
  }
}

/// With no monitor named, a trial goes by `loss` until it first validates, and so does the sweep.
void Study::follow_monitor(const RunRecord& run) {
  if (!settings().monitor.empty() || run.monitor.empty() || run.monitor == monitor_) return;
  if (!monitor_.empty() && engine_sdk::default_monitor({monitor_, run.monitor}) != run.monitor) return;
  monitor_ = run.monitor;
  mode_ = run.mode;
  reset_pruner();
  for (const auto& [number, known] : entries_) {
    update(number, [](PointResult& entry) {
      entry.last_report = entry.reports_in_fit = entry.reports_spared = 0;
      entry.lowest.clear();
      entry.rungs.clear();
      for (auto& [id, trial] : entry.trials) {
        trial.loss = NAN;
        if (trial.state == State::completed) trial.state = State::failed;
      }
    });
  }
}

void Study::note(const RunRecord& run) {
  follow_monitor(run);
  Trial trial{.state = run.state,
              .figures = settings().goals.figures_of(run),
              .epochs = run.epoch + (run.state != State::running && run.batch > 0 ? 1 : 0),
              .seconds = run.seconds};
  longest_.epochs = std::max(longest_.epochs, trial.epochs);
  if (run.epochs < unlimited_epochs) planned_.epochs = std::max(planned_.epochs, run.epochs);
  if (const double best = run.best ? number_of(member(run.best->metrics, monitor_)) : NAN;
      run.best && std::isfinite(best)) {
    trial.loss = signed_as_metric(best);
    trial.best_epoch = run.best->epoch;
  }
  const bool failed = run.state == State::failed;
  // It has validated, by a metric whose direction is unknown, and its training loss would be a guess.
  const bool is_in_doubt = settings().monitor.empty() && !engine_sdk::is_validation_metric(monitor_) &&
                           std::ranges::any_of(run.metrics, [](const auto& metric) {
                             return engine_sdk::is_validation_metric(metric.key());
                           });
  const bool lacks_a_figure = !std::ranges::all_of(trial.figures, [](double figure) { return std::isfinite(figure); });
  const bool unscored = run.state == State::completed && (std::isnan(trial.loss) || is_in_doubt || lacks_a_figure);
  const std::string missing = unscored ? missing_metric(run, is_in_doubt ? "" : monitor_, settings().goals) : "";
  trial.is_infeasible = failed && is_infeasible(run.reason);
  const bool has_finished = run.state == State::completed || run.state == State::pruned;
  trial.diverged =
      (failed && run.reason == Reason::nan) || (has_finished && !run.diverged.empty()) || (unscored && missing.empty());
  if (unscored || (has_finished && !surely_unused_key(run).empty())) trial.state = State::failed;
  if (failed || unscored || trial.diverged) {
    const std::string why = failed           ? (run.message.empty() ? run.reason.word() : run.message)
                            : trial.diverged ? "It has diverged."
                                             : missing;
    why_unscored_ = fmt("Run {}: {}", label(run.id), why);
    trial.cause = valid_utf8(why.substr(0, std::min(why.find('\n'), longest_cause)));
  }
  has_finisher_ = has_finisher_ || (run.state == State::completed && !run.trial.is_cut_short);
  const auto is_unused = [&](std::string_view key) { return std::ranges::count(run.trial.unused, key) > 0; };
  for (const auto& [key, value] : has_finished ? run.params : json::object()) was_used_[key] |= !is_unused(key);
  if (trial.state == State::completed && run.trial.seed && is_unused("seed"))
    trial.unseeded_result = dump_json(json::array{run.metrics, run.best ? run.best->metrics : json::object()});
  trial.is_waiting = trial.state == State::pruned && !trial.diverged && run.trial.is_set_aside && run.extensions == 0 &&
                     !run.is_cleaned;
  if (run.trial.is_spared) promoter_.spare(run.trial.point);
  trial.is_cut_short = run.trial.is_cut_short && trial.state == State::completed &&
                       run.reason == Reason::early_stopping && run.epoch < run.epochs;
  cut_short_.erase(run.id);
  if (trial.is_cut_short && run.can_resume && run.extensions == 0) cut_short_.insert(run.id);
  update(run.trial.point, [&](PointResult& entry) {
    if (entry.trials.empty()) {
      entry.params = run.params;
      entry.point = config_->point_of(run.params, config_->document().tree);
    }
    if (const Trial was = std::exchange(entry.trials[run.id], trial); was.is_waiting) entry.pruned_because.clear();
    if (run.state == State::pruned && entry.pruned_because.empty()) entry.pruned_because = run.message;
  });
}

void Study::recall(const RunRecord& run, const std::vector<EpochRecord>& curve) {
  const auto known = entries_.find(run.trial.point);
  if (known == entries_.end() || !known->second.trials.contains(run.id)) note(run);
  mark_tried(entries_.at(run.trial.point).point);
  replay(run, curve);
}

void Study::forget(const RunRecord& run) {
  cut_short_.erase(run.id);
  update(run.trial.point, [&](PointResult& entry) { entry.trials.erase(run.id); });
}

void Study::mark_tried(const search::Point& point) {
  if (tried_.insert(point).second && config_->space().contains(point)) ++tried_inside_;
}

void Study::change_space(std::shared_ptr<const SweepConfig> config) {
  config_ = std::move(config);
  tried_.clear();
  tried_inside_ = 0;
  for (auto& [number, entry] : entries_) {
    entry.point = config_->point_of(entry.params, config_->document().tree);
    mark_tried(entry.point);
  }
}

std::optional<int64_t> Study::untried() const {
  const auto size = config_->size();
  return size ? std::optional(*size - tried_inside_) : std::nullopt;
}

Study::Length Study::length() const {
  if (has_finisher_) return longest_;
  return {std::max(longest_.epochs, planned_.epochs), std::max(longest_.reports, planned_.reports)};
}

int64_t Study::points_under_way() const {
  return std::ranges::count_if(entries_, [](const auto& entry) { return entry.second.status == TrialStatus::running; });
}

std::vector<int64_t> Study::leaders(size_t most) const {
  std::vector<int64_t> numbers;
  for (auto rank = ranking_.begin(); rank != ranking_.end() && numbers.size() < most; ++rank)
    numbers.push_back(std::get<int64_t>(*rank));
  return numbers;
}

std::optional<int64_t> Study::winner() const {
  if (ranking_.empty() || std::get<TrialStatus>(*ranking_.begin()) > TrialStatus::partial) return std::nullopt;
  // One that ties with it in the first objective may be better in another.
  return settings().goals.objectives.empty() ? std::get<int64_t>(*ranking_.begin()) : front().front();
}

std::vector<int64_t> Study::front() const {
  std::vector<std::pair<int64_t, search::Scores>> best;
  for (const auto& [status, loss, number] : ranking_) {
    if (status > TrialStatus::partial || status != std::get<TrialStatus>(*ranking_.begin())) break;
    search::Scores scores = scores_of(entries_.at(number));
    const auto is_as_good = [&](const auto& one) {
      return one.second.losses == scores.losses || dominates(one.second, scores);
    };
    if (std::ranges::any_of(best | std::views::reverse, is_as_good)) continue;
    // Only one that ties in the first objective can be dominated by a later one.
    std::erase_if(best, [&](const auto& one) { return dominates(scores, one.second); });
    best.emplace_back(number, std::move(scores));
  }
  const auto numbers = best | std::views::keys;
  return {numbers.begin(), numbers.end()};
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
