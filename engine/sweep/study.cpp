#include "sweep/study.hpp"

#include <engine_sdk/monitor.hpp>
#include <ranges>

#include "text/format.hpp"

namespace engine {
namespace {

// A sampler sees this many of the best points and of the latest, and all that are running.
constexpr size_t best_shown = 50;
constexpr size_t latest_shown = 150;

search::Observation observation_of(const Entry& entry) {
  using enum search::Observation::Kind;
  if (entry.standing >= Standing::failed) return {entry.point, failed};
  // One that a person stopped has no score, but is not to be proposed again either.
  if (entry.standing == Standing::running || entry.standing == Standing::stopped) return {entry.point, pending};
  return std::isfinite(entry.mean) ? search::Observation{entry.point, scored, entry.mean}
                                   : search::Observation{entry.point, failed};
}

}  // namespace

bool Study::maximizes() const {
  return settings_.mode == "max" || (settings_.mode == "auto" && engine_sdk::higher_is_better(monitor_));
}

void Study::update(int64_t number, const std::function<void(Entry&)>& change) {
  Entry& entry = entries_[number];
  const auto rank = [&] { return Rank{entry.standing, std::isnan(entry.mean) ? HUGE_VAL : entry.mean, number}; };
  ranking_.erase(rank());
  change(entry);
  entry.assess(settings_.repeats);
  if (entry.trials.empty()) {
    entries_.erase(number);
  } else {
    ranking_.insert(rank());
  }
}

void Study::note(const RunRecord& run) {
  if (monitor_.empty()) monitor_ = run.monitor;
  Trial trial{.state = run.state, .epochs = run.epoch};
  if (const double best = run.best ? number_of(member(run.best->metrics, monitor_)) : NAN;
      run.best && std::isfinite(best)) {
    trial.loss = signed_as_metric(best);
    trial.best_epoch = run.best->epoch;
  }
  const bool failed = run.state == State::failed;
  const bool unscored = run.state == State::completed && std::isnan(trial.loss);
  trial.is_infeasible = failed && is_infeasible(run.reason);
  trial.diverged = (failed && run.reason == "nan") || (unscored && run.metrics.contains(monitor_));
  if (unscored) trial.state = State::failed;
  update(run.trial.point, [&](Entry& entry) {
    entry.point = run.trial.coordinates;
    entry.trials[run.id] = trial;
    if (run.state == State::pruned && entry.pruned_because.empty()) entry.pruned_because = run.message;
  });
}

void Study::recall(const RunRecord& run, const std::vector<EpochRecord>& curve) {
  const auto known = entries_.find(run.trial.point);
  if (known == entries_.end() || !known->second.trials.contains(run.id)) note(run);
  mark_tried(run.trial.coordinates);
  Entry& entry = entries_.at(run.trial.point);
  double lowest = NAN;
  for (const EpochRecord& epoch : curve) {
    lowest = std::fmin(lowest, signed_as_metric(number_of(member(epoch.metrics, monitor_))));
    if (!pruner_ || epoch.epoch <= entry.epochs_judged) continue;
    entry.epochs_judged = epoch.epoch;
    pruner_->report(run.trial.point, epoch.epoch, lowest);
  }
}

void Study::forget(const RunRecord& run) {
  update(run.trial.point, [&](Entry& entry) { entry.trials.erase(run.id); });
}

std::string Study::judge(const RunRecord& run, bool is_last_epoch) {
  Entry& entry = entries_.at(run.trial.point);
  if (!pruner_ || !entry.pruned_because.empty() || run.epoch <= entry.epochs_judged || !run.metrics.contains(monitor_))
    return entry.pruned_because;
  entry.epochs_judged = run.epoch;
  const double loss = entry.trials.at(run.id).loss;
  const auto verdict = pruner_->report(run.trial.point, run.epoch, loss);
  const bool one_completed = std::ranges::count(entry.trials | std::views::values, State::completed, &Trial::state) > 0;
  if (!verdict || is_last_epoch || one_completed) return "";
  update(run.trial.point, [&](Entry& pruned) {
    pruned.pruned_because = fmt("By epoch {} its best {} was {:.4g}, and {} of {} other points had done better.",
                                run.epoch, monitor_, signed_as_metric(loss), verdict->better, verdict->rivals);
  });
  return entry.pruned_because;
}

std::function<search::Point()> Study::chooser(int64_t number, const search::Point& previous) const {
  search::Question question{space_, settings_.seed, number, previous, {}, tried_};
  if (search::learns(settings_.method)) {
    std::set<int64_t> shown;
    for (const Standing standing : {Standing::completed, Standing::partial, Standing::running, Standing::pruned}) {
      size_t left = standing == Standing::running ? entries_.size() : best_shown;
      for (auto rank = ranking_.lower_bound({standing, -HUGE_VAL, 0});
           rank != ranking_.end() && std::get<Standing>(*rank) == standing && left-- > 0; ++rank)
        shown.insert(std::get<int64_t>(*rank));
    }
    auto latest = entries_.rbegin();
    for (size_t count = 0; count < latest_shown && latest != entries_.rend(); ++count) shown.insert((latest++)->first);
    for (const int64_t point : shown) question.history.push_back(observation_of(entries_.at(point)));
  }
  return [method = settings_.method, question = std::move(question)] { return search::suggest(method, question); };
}

std::vector<int64_t> Study::leaders(size_t most) const {
  std::vector<int64_t> numbers;
  for (auto rank = ranking_.begin(); rank != ranking_.end() && numbers.size() < most; ++rank)
    numbers.push_back(std::get<int64_t>(*rank));
  return numbers;
}

std::vector<search::Observation> Study::all_observations() const {
  std::vector<search::Observation> observations;
  observations.reserve(entries_.size());
  for (const auto& [number, entry] : entries_) observations.push_back(observation_of(entry));
  return observations;
}

}  // namespace engine
