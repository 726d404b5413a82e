#pragma once

#include <cstdint>
#include <vector>

namespace engine::search {

/// How a point has done. Lower is better in each, and a NaN is a figure that is not known yet.
struct Scores {
  std::vector<double> losses;    ///< one for each objective
  std::vector<double> excesses;  ///< one for each constraint, which is violated above zero

  bool is_feasible() const;
  bool is_single() const { return losses.size() == 1 && excesses.empty(); }
  bool operator==(const Scores&) const = default;
};

/// Constrained Pareto dominance (Deb et al., 2002): a feasible point beats any that is not. Otherwise it must be better
/// in something, and worse in nothing.
bool dominates(const Scores& one, const Scores& other);

/// A point's record against its rivals.
struct Tally {
  int64_t better = 0;
  int64_t worse = 0;

  /// How many of all `rivals` are ahead, if those that it cannot be compared with divide as the rest do. With one
  /// objective that is its rank, and with several it is zero on the Pareto front.
  double place(int64_t rivals) const {
    return better == 0 ? 0 : static_cast<double>(better * rivals) / static_cast<double>(better + worse);
  }
};

}  // namespace engine::search
