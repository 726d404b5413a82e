#include "study/point.hpp"

#include <ranges>

namespace engine {
namespace {

TrialStatus status_of(const PointResult& entry, int64_t repeats) {
  const auto trials = entry.trials | std::views::values;
  const auto in = [&](State state) { return std::ranges::count(trials, state, &Trial::state); };
  if (std::ranges::any_of(trials, &Trial::is_infeasible)) return TrialStatus::infeasible;
  // Leaving out the seed that blew up would flatter an unstable point.
  if (std::ranges::any_of(trials, &Trial::diverged)) return TrialStatus::diverged;
  if (in(State::completed) == repeats) return TrialStatus::completed;
  if (in(State::pruned) > 0) return TrialStatus::pruned;
  if (in(State::queued) + in(State::running) + in(State::paused) > 0)
    return entry.pruned_because.empty() ? TrialStatus::running : TrialStatus::pruned;
  if (in(State::completed) > 0) return TrialStatus::partial;
  return in(State::failed) > 0 ? TrialStatus::failed : TrialStatus::stopped;
}

}  // namespace

void PointResult::assess(int64_t repeats, const Goals& goals) {
  status = status_of(*this, repeats);
  counted.clear();
  double sum = 0;
  for (const auto& [id, trial] : trials) {
    if (status >= TrialStatus::failed || std::isnan(trial.loss) || (can_win() && trial.state != State::completed))
      continue;
    counted.push_back(id);
    sum += trial.loss;
  }
  const auto count = static_cast<double>(counted.size());
  mean = counted.empty() ? std::numeric_limits<double>::quiet_NaN() : sum / count;
  double squares = 0;
  for (const RunId id : counted) squares += std::pow(trials.at(id).loss - mean, 2);
  deviation = count > 1 ? std::sqrt(squares / (count - 1)) : 0;
  figures.assign(goals.names().size(), counted.empty() ? NAN : 0);
  for (const RunId id : counted) {
    for (size_t index = 0; index < figures.size(); ++index) figures[index] += trials.at(id).figures[index];
  }
  for (double& figure : figures) figure /= count;
  if (can_win() && !goals.scores(mean, figures).is_feasible()) status = TrialStatus::violated;
}

}  // namespace engine
