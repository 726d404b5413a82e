#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "search/scores.hpp"

namespace engine::search {

/// Prunes a point that is worse than the median of those that came as far.
struct MedianRule {
  int64_t min_epochs = 1;
  int64_t startup_trials = 5;
};

/// Asynchronous successive halving (Li et al., 2020): only the best part of those that reach a rung go on. Rungs are
/// at the first report that is judged, times each power of reduction_factor. Each of Hyperband's further brackets
/// leaves out one more.
struct HalvingRule {
  int64_t min_epochs = 1;
  int64_t reduction_factor = 4;
  int64_t brackets = 1;
};

/// How a point that should stop compares with the others.
struct Verdict {
  int64_t better = 0;
  int64_t rivals = 0;
};

/// Ends points for good, by one of those rules.
class Pruner {
 public:
  using Rule = std::variant<MedianRule, HalvingRule>;
  explicit Pruner(Rule rule) : rule_(rule) {}

  /// A point's reports of the monitored metric count from 1. Where there is one in each epoch, they are its epochs.
  struct Report {
    int64_t number = 0;
    int64_t first_judged = 1;  ///< the number of its first at or after min_epochs
    Scores scores;    ///< at its best so far. With no finite first loss it is worse than any rival, and is never one.
    int64_t fit = 0;  ///< of a script's several. All of the above are within it, and so are its rivals
  };
  /// Takes each from the first that is judged, once.
  std::optional<Verdict> report(int64_t point, const Report& report);

  int64_t min_epochs() const {
    return std::visit([](const auto& rule) { return rule.min_epochs; }, rule_);
  }

 private:
  Rule rule_;
  /// By bracket, fit and round, and sorted by the first loss.
  std::map<std::tuple<int64_t, int64_t, int64_t>, std::vector<Scores>> rivals_;
};

}  // namespace engine::search
