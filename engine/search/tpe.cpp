// The tree-structured Parzen estimator (Bergstra et al., 2011), over all dimensions at once. The share of good points
// and the kernels' widths follow Watanabe's ablation (2023).

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>

#include "search/sampler.hpp"

namespace engine::search {
namespace {

constexpr double good_share = 0.15;
constexpr size_t most_good = 25;
constexpr int candidates = 24;
constexpr double narrowest_kernel = 0.03;

/// One point's bump along one dimension.
struct Kernel {
  double value = absent;  ///< absent makes it flat
  double centre = 0;
  double width = 0;  ///< in an unordered list, the chance of drawing afresh
  double log_height = 0;
};

/// A density with a bump on each point, and a flat part, so that nowhere is ruled out.
class Parzen {
 public:
  /// `weights` average 1, which is also the flat part's.
  Parzen(const Space& space, const std::vector<const Point*>& points, std::vector<double> weights)
      : space_(space), weights_(std::move(weights)), kernels_(points.size() + 1, std::vector<Kernel>(space.rank())) {
    weights_.push_back(1);
    for (size_t index = 0; index < space.rank(); ++index) fit(index, points);
  }

  Point draw(Random& random) const {
    const auto& bump = kernels_[std::discrete_distribution<size_t>(weights_.begin(), weights_.end())(random)];
    return space_.point_of([&](size_t index) {
      const Dimension& dimension = space_[index];
      const Kernel& kernel = bump[index];
      if (kernel.value == absent) return dimension.from_unit(uniform(random));
      if (!dimension.is_ordered)
        return uniform(random) < kernel.width ? dimension.from_unit(uniform(random)) : kernel.value;
      for (std::normal_distribution<double> normal(kernel.centre, kernel.width);;) {
        if (const double unit = normal(random); unit >= 0 && unit <= 1) return dimension.from_unit(unit);
      }
    });
  }

  /// Relative to the flat density, and up to a constant.
  double log_density(const Point& point) const {
    std::vector<double> logs(kernels_.size());
    for (size_t index = 0; index < point.size(); ++index) {
      if (point[index] == absent) continue;
      const Dimension& dimension = space_[index];
      const double unit = dimension.to_unit(point[index]);
      for (size_t bump = 0; bump < logs.size(); ++bump) {
        const Kernel& kernel = kernels_[bump][index];
        if (kernel.value == absent) continue;
        if (dimension.is_ordered) {
          const double distance = (unit - kernel.centre) / kernel.width;
          logs[bump] += kernel.log_height - (distance * distance / 2);
        } else {
          logs[bump] += kernel.value == point[index] ? kernel.log_height : std::log(kernel.width);
        }
      }
    }
    const double highest = std::ranges::max(logs);
    double sum = 0;
    for (size_t bump = 0; bump < logs.size(); ++bump) sum += weights_[bump] * std::exp(logs[bump] - highest);
    return highest + std::log(sum);
  }

 private:
  void fit(size_t index, const std::vector<const Point*>& points) {
    const Dimension& dimension = space_[index];
    std::vector<Kernel*> row;
    for (size_t bump = 0; bump < points.size(); ++bump) {
      Kernel& kernel = kernels_[bump][index];
      kernel.value = (*points[bump])[index];
      if (kernel.value == absent) continue;
      kernel.centre = dimension.to_unit(kernel.value);
      row.push_back(&kernel);
    }
    std::ranges::stable_sort(row, {}, &Kernel::centre);
    const auto count = static_cast<double>(row.size());
    const auto levels = static_cast<double>(dimension.levels());
    for (size_t at = 0; at < row.size(); ++at) {
      Kernel& kernel = *row[at];
      if (!dimension.is_ordered) {
        kernel.width = levels / (count + levels);
        kernel.log_height = std::log(((1 - kernel.width) * levels) + kernel.width);
        continue;
      }
      const double gap = std::max(at > 0 ? kernel.centre - row[at - 1]->centre : 0,
                                  at + 1 < row.size() ? row[at + 1]->centre - kernel.centre : 0);
      kernel.width =
          std::max({gap, narrowest_kernel, 1 / ((count + 1) * (count + 1)), dimension.unit_width(kernel.value) / 2});
      const double scale = kernel.width * std::numbers::sqrt2;
      const double inside = (std::erf((1 - kernel.centre) / scale) + std::erf(kernel.centre / scale)) / 2;
      kernel.log_height = -std::log(inside * scale / std::numbers::inv_sqrtpi);
    }
  }

  const Space& space_;
  std::vector<double> weights_;
  std::vector<std::vector<Kernel>> kernels_;
};

/// Lower is better.
double place_of(const Observation& one, const History& history) {
  if (one.kind != Observation::Kind::scored || one.scores.is_single()) return one.loss();
  Tally tally;
  for (const Observation& other : history) {
    if (other.kind != Observation::Kind::scored) continue;
    tally.better += dominates(other.scores, one.scores) ? 1 : 0;
    tally.worse += dominates(one.scores, other.scores) ? 1 : 0;
  }
  return tally.place(std::ssize(history));
}

}  // namespace

Point tpe_point(const SamplerInput& input, Random& random) {
  History history = input.history;
  std::erase_if(history, [&](const Observation& one) { return !input.space.contains(one.point); });
  const auto scores = std::ranges::count(history, Observation::Kind::scored, &Observation::kind);
  std::vector<std::tuple<Observation::Kind, double, const Observation*>> ranked;
  for (const Observation& one : history) ranked.emplace_back(one.kind, place_of(one, history), &one);
  // Running points count as bad ones, which keeps the next away from them.
  std::ranges::sort(ranked);
  const size_t good_count =
      std::min(most_good, static_cast<size_t>(std::ceil(good_share * static_cast<double>(scores))));

  std::vector<const Point*> good_points;
  std::vector<const Point*> bad_points;
  for (const auto& [kind, place, one] : ranked)
    (good_points.size() < good_count ? good_points : bad_points).push_back(&one->point);
  // By rank and not by loss, so that the metric's scale and its outliers do not matter.
  std::vector<double> weights(good_count);
  for (size_t rank = 0; rank < good_count; ++rank)
    weights[rank] = 2 * static_cast<double>(good_count - rank) / static_cast<double>(good_count + 1);
  const Parzen good(input.space, good_points, weights);
  const Parzen bad(input.space, bad_points, std::vector<double>(bad_points.size(), 1));

  Point chosen = input.space.random_point(random);
  double highest = -HUGE_VAL;
  for (int drawn = 0; drawn < candidates; ++drawn) {
    Point candidate = good.draw(random);
    if (input.tried.contains(candidate)) continue;
    const double promise = good.log_density(candidate) - bad.log_density(candidate);
    if (promise <= highest) continue;
    highest = promise;
    chosen = std::move(candidate);
  }
  return chosen;
}

}  // namespace engine::search
