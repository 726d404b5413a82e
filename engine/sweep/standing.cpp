#include "sweep/standing.hpp"

#include <ranges>

namespace engine {
namespace {

Standing standing_of(const Entry& entry, int64_t repeats) {
  const auto trials = entry.trials | std::views::values;
  const auto in = [&](State state) { return std::ranges::count(trials, state, &Trial::state); };
  if (std::ranges::any_of(trials, &Trial::is_infeasible)) return Standing::infeasible;
  // Leaving out the seed that blew up would flatter an unstable point.
  if (std::ranges::any_of(trials, &Trial::diverged)) return Standing::diverged;
  if (in(State::completed) == repeats) return Standing::completed;
  if (in(State::pruned) > 0) return Standing::pruned;
  if (in(State::queued) + in(State::running) + in(State::paused) > 0)
    return entry.pruned_because.empty() ? Standing::running : Standing::pruned;
  if (in(State::completed) > 0) return Standing::partial;
  return in(State::failed) > 0 ? Standing::failed : Standing::stopped;
}

}  // namespace

void Entry::assess(int64_t repeats) {
  standing = standing_of(*this, repeats);
  counted.clear();
  double sum = 0;
  for (const auto& [id, trial] : trials) {
    if (standing >= Standing::failed || std::isnan(trial.loss) || (can_win() && trial.state != State::completed))
      continue;
    counted.push_back(id);
    sum += trial.loss;
  }
  const auto count = static_cast<double>(counted.size());
  mean = counted.empty() ? std::numeric_limits<double>::quiet_NaN() : sum / count;
  double squares = 0;
  for (const RunId id : counted) squares += std::pow(trials.at(id).loss - mean, 2);
  deviation = count > 1 ? std::sqrt(squares / (count - 1)) : 0;
}

}  // namespace engine
