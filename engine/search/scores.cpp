#include "search/scores.hpp"

#include <algorithm>
#include <cmath>

namespace engine::search {

bool Scores::is_feasible() const {
  return std::ranges::none_of(excesses, [](double excess) { return excess > 0; });
}

bool dominates(const Scores& one, const Scores& other) {
  if (one.is_feasible() != other.is_feasible()) return one.is_feasible();
  bool is_better = false;
  for (size_t index = 0; index < one.losses.size(); ++index) {
    if (!std::islessequal(one.losses[index], other.losses[index])) return false;
    is_better = is_better || one.losses[index] < other.losses[index];
  }
  for (size_t index = 0; index < one.excesses.size(); ++index) {
    const double ours = std::max(0.0, one.excesses[index]);
    const double theirs = std::max(0.0, other.excesses[index]);
    if (ours > theirs) return false;
    is_better = is_better || ours < theirs;
  }
  return is_better;
}

}  // namespace engine::search
