#pragma once

#include <map>
#include <optional>
#include <set>

#include "search/pruner.hpp"

namespace engine::search {

/// What the sweep has left.
struct Outlook {
  enum class Phase {
    searching,
    finishing,    ///< there are no more points to try, so the leaders go to their end
    last_stretch  ///< there is only the budget for that, so it all goes to those in the lead
  };

  Phase phase = Phase::searching;
  int64_t points = 0;           ///< so far
  int64_t length = 0;           ///< of a whole trial, in reports
  bool is_early = false;        ///< nearly all of the sweep's epochs are still to be spent
  bool has_few_points = false;  ///< they will run out before the epochs or the time, so each deserves more
};

/// Where a loss that has been falling steadily would be after as many reports again, or at its `length` if that is
/// known and nearer. `lowest` is the lowest so far at each report.
double projected_loss(const std::vector<double>& lowest, int64_t length);

/// Whether the point of that number, from 1, trains for a quarter of its length before it is judged. Without such
/// points, nothing could show that those which start badly end well. A prime keeps out of step with grids and Sobol's
/// points.
inline bool is_spared(int64_t number) { return number % 11 == 0; }

/// The "auto" pruner: successive halving with promotion (Li et al., 2020). Rungs are at reports 1, 2, 4 and so on. A
/// quarter of the points pass the first, and half as many each further one. A point that does not waits, and goes on
/// once enough worse ones have come. Half of the places may also be won by the projected loss, which spares slow
/// starters.
class Promoter {
 public:
  /// A point has reached its next rung.
  void enter(int64_t point, const Scores& scores, double projected);
  size_t rungs_reached(int64_t point) const { return reached_.contains(point) ? reached_.at(point) : 0; }
  /// One that has failed holds no place.
  void withdraw(int64_t point);
  void spare(int64_t point) { spared_.insert(point); }
  /// Whether it has been pruned, and could go on.
  void set_waiting(int64_t point, bool is_waiting);

  /// Nothing if the point goes on from its last rung. One that cannot wait goes on if it leads, unless it is early.
  std::optional<Verdict> judge(int64_t point, bool can_wait, const Outlook& outlook) const;
  /// The waiting point that should go on, if any.
  std::optional<int64_t> next(const Outlook& outlook) const;

 private:
  struct Entry {
    int64_t point = 0;
    Scores scores;
    Scores projected;
    Tally tally;
    Tally projected_tally;
    bool is_waiting = false;
  };
  using Rung = std::vector<Entry>;

  static void compare(Rung& rung, Entry& entry, int64_t change);
  static double place_of(const Entry& entry, const Rung& rung);
  bool passes(const Entry& entry, size_t rung, const Outlook& outlook) const;
  /// Of those that wait, with its place.
  std::optional<std::pair<double, int64_t>> best_waiting() const;

  std::vector<Rung> rungs_;
  std::map<int64_t, size_t> reached_;  ///< how many rungs, by point
  std::set<int64_t> spared_;
};

}  // namespace engine::search
