// The part of a study that tells samplers what has been found.

#include "search/targets.hpp"
#include "study/study.hpp"

namespace engine {
namespace {

using enum search::Observation::Kind;

/// A sampler sees this many of the best points and of the latest, and all that are running.
struct Window {
  size_t best = 0;
  size_t latest = 0;
};
constexpr size_t most_of_front = 24;

Window window_of(const SweepSettings& settings, size_t lessons) {
  if (settings.method == search::Method::tpe) return {50, 150};
  // There is a model for each of these, and a suggestion is to take about as long however many they are.
  const size_t models = settings.goals.names().size() + lessons;
  return models == 0 ? Window{30, 100} : models < 3 ? Window{20, 70} : Window{10, 50};
}

}  // namespace

search::Observation Study::observation_of(const PointResult& entry) const {
  if (entry.status >= TrialStatus::failed) return {entry.point, failed};
  // TPE would take an early score for a final one.
  const bool has_shown_itself =
      !entry.rungs.empty() && std::isfinite(entry.mean) && settings().method != search::Method::tpe;
  // One that a person stopped has no score, but is not to be proposed again either.
  if ((entry.status == TrialStatus::running && !has_shown_itself) || entry.status == TrialStatus::stopped)
    return {entry.point, pending};
  if (!std::isfinite(entry.mean)) return {entry.point, failed};
  search::Observation observation{entry.point, scored, scores_of(entry)};
  observation.is_final = entry.status != TrialStatus::running && entry.status != TrialStatus::pruned;
  for (const PointResult::Rung& rung : entry.rungs) {
    observation.rungs.push_back(rung.scores);
    observation.rungs.back().losses.front() = rung.projected;
  }
  const auto& constraints = settings().goals.constraints;
  for (size_t index = 0; index < constraints.size() && !observation.is_final; ++index) {
    // It would have taken longer.
    double& excess = observation.scores.excesses[index];
    if (constraints[index].name == "seconds" && excess <= 0) excess = NAN;
  }
  return observation;
}

std::set<int64_t> Study::shown(size_t best, size_t latest) const {
  std::set<int64_t> numbers;
  for (const TrialStatus status :
       {TrialStatus::completed, TrialStatus::partial, TrialStatus::running, TrialStatus::pruned}) {
    size_t left = status == TrialStatus::running ? entries_.size() : best;
    for (auto rank = ranking_.lower_bound({status, -HUGE_VAL, 0});
         rank != ranking_.end() && std::get<TrialStatus>(*rank) == status && left-- > 0; ++rank)
      numbers.insert(std::get<int64_t>(*rank));
  }
  auto newest = entries_.rbegin();
  for (size_t count = 0; count < latest && newest != entries_.rend(); ++count) numbers.insert((newest++)->first);
  const std::vector<int64_t> pareto = settings().goals.objectives.empty() ? std::vector<int64_t>() : front();
  const size_t taken = std::min(pareto.size(), most_of_front);
  for (size_t at = 1; at <= taken; ++at) numbers.insert(pareto[(at * pareto.size() / taken) - 1]);
  return numbers;
}

std::function<search::Point()> Study::chooser(int64_t number, const search::Point& previous,
                                              std::vector<search::Lead> leads) const {
  search::SamplerInput input{config_->space(), settings().seed, number, previous, {}, tried_, std::move(leads)};
  if (search::learns(settings().method)) {
    const Window window = window_of(settings(), lessons_.size());
    for (const int64_t point : shown(window.best, window.latest))
      input.history.push_back(observation_of(entries_.at(point)));
  }
  for (const Lesson& lesson : lessons_) {
    search::History& earlier = input.earlier.emplace_back();
    for (const auto& [params, loss] : lesson.points)
      earlier.push_back({config_->point_of(params, {}), loss ? scored : failed, {{loss.value_or(0)}}});
  }
  input.given = std::ssize(config_->starts());
  if (settings().prunes())
    input.purpose = search::is_spared(number + 1) ? search::Purpose::spared : search::Purpose::screened;
  return [config = config_, input = std::move(input)] { return search::suggest(config->settings().method, input); };
}

Study::Comparison Study::compare() const {
  Comparison comparison;
  for (const auto& [number, entry] : entries_) {
    if (entry.status == TrialStatus::pruned && !entry.lowest.empty())
      comparison.reports = std::min(comparison.reports.value_or(INT64_MAX), std::ssize(entry.lowest));
  }
  for (const auto& [number, entry] : entries_) {
    if (entry.status == TrialStatus::running || observation_of(entry).kind != scored) continue;
    if (comparison.reports && entry.lowest.empty()) continue;
    const double loss =
        comparison.reports ? entry.lowest[std::min(*comparison.reports, std::ssize(entry.lowest)) - 1] : entry.mean;
    if (std::isfinite(loss)) comparison.observations.push_back({entry.point, scored, {{loss}}});
  }
  return comparison;
}

Lesson Study::lesson_for(const std::vector<Axis>& axes) const {
  // The best, and the first: a sampler's later points say little of the rest of the space.
  std::set<int64_t> numbers = shown(20, 0);
  for (auto oldest = entries_.begin(); oldest != entries_.end() && numbers.size() < 80; ++oldest)
    numbers.insert(oldest->first);
  search::History history;
  for (const int64_t number : numbers) history.push_back(observation_of(entries_.at(number)));
  search::level_losses(history);

  Lesson lesson;
  auto observation = history.begin();
  for (const int64_t number : numbers) {
    const search::Observation& one = *observation++;
    if (one.kind == pending) continue;
    Lesson::Point& point = lesson.points.emplace_back();
    if (one.kind == scored) point.loss = one.loss();
    const json::object& params = entries_.at(number).params;
    for (const Axis& axis : axes)
      point.params[axis.key] =
          params.contains(axis.key) ? params.at(axis.key) : value_at(config_->document().tree, axis.key);
  }
  std::ranges::stable_sort(lesson.points, {}, [](const Lesson::Point& point) { return point.loss.value_or(HUGE_VAL); });
  return lesson;
}

}  // namespace engine
