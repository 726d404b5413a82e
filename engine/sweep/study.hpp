#pragma once

#include "sweep/design.hpp"
#include "sweep/standing.hpp"

namespace engine {

/// What a sweep has learnt from its runs. Nothing that is done for each run takes longer as they add up.
class Study {
 public:
  explicit Study(const Design& design)
      : settings_(design.settings()), space_(design.space()), monitor_(settings_.monitor) {
    if (settings_.pruner) pruner_.emplace(*settings_.pruner);
  }

  /// Takes in how a run of the sweep stands now.
  void note(const RunRecord& run);
  /// The same for a stored record, unless a fresher one has been noted. `curve` is for the pruner.
  void recall(const RunRecord& run, const std::vector<EpochRecord>& curve);
  void forget(const RunRecord& run);

  /// After a run's epoch has been noted: why its point is pruned, or "". A point is judged once at each epoch, by the
  /// first of its repeats to get there, so that either all of them go on or none does.
  std::string judge(const RunRecord& run, bool is_last_epoch);

  /// The function that chooses the next point. It may run on another thread while runs are noted.
  std::function<search::Point()> chooser(int64_t number, const search::Point& previous) const;
  /// Call it only while no chooser is running.
  void mark_tried(const search::Point& point) { tried_.insert(point); }

  /// By the point's number, from 1.
  const std::map<int64_t, Entry>& entries() const { return entries_; }
  /// Points' numbers, best first.
  std::vector<int64_t> leaders(size_t most) const;
  std::vector<search::Observation> all_observations() const;

  const std::string& monitor() const { return monitor_; }
  bool maximizes() const;
  /// A loss as the metric, or the reverse.
  double signed_as_metric(double loss) const { return maximizes() ? -loss : loss; }

 private:
  using Rank = std::tuple<Standing, double, int64_t>;
  void update(int64_t number, const std::function<void(Entry&)>& change);

  SweepSettings settings_;
  search::Space space_;
  std::string monitor_;
  std::optional<search::Pruner> pruner_;
  std::map<int64_t, Entry> entries_;
  std::set<Rank> ranking_;
  std::set<search::Point> tried_;
};

}  // namespace engine
