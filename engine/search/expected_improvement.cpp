// Chooses the point with the highest log expected improvement (Ament et al., 2023) under a Gaussian process.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "search/gaussian_process.hpp"

namespace engine::search {
namespace {

constexpr int scattered_candidates = 512;
constexpr size_t climbs = 4;
constexpr int brood = 12;

/// Far from any hope of improvement the plain formula is zero, which would leave nothing to climb.
double log_expected_improvement(const GaussianProcess::Belief& belief, double lowest) {
  const double z = (lowest - belief.mean) / belief.deviation;
  const double log_density = (-z * z / 2) - (std::log(2 * std::numbers::pi) / 2);
  if (z < -25) return std::log(belief.deviation) + log_density - (2 * std::log(-z));
  return std::log(belief.deviation * (std::exp(log_density) + (z * std::erfc(-z / std::numbers::sqrt2) / 2)));
}

struct Candidate {
  Point point;
  double promise = -HUGE_VAL;
};

/// Climbs by random moves, which treat reals, integers, lists and conditions alike.
class Climber {
 public:
  Climber(const SamplerInput& input, Random& random)
      : question_(input), random_(random), model_(input.space, input.history), lowest_(model_.lowest()) {}

  /// The most promising first.
  std::vector<Candidate> rank(const std::vector<Point>& points) const {
    const auto beliefs = model_.predict(points);
    std::vector<Candidate> ranked(points.size());
    for (size_t at = 0; at < points.size(); ++at) {
      ranked[at].point = points[at];
      const double promise = log_expected_improvement(beliefs[at], lowest_);
      if (!std::isnan(promise) && !question_.tried.contains(points[at])) ranked[at].promise = promise;
    }
    std::ranges::stable_sort(ranked, std::greater{}, &Candidate::promise);
    return ranked;
  }

  Candidate climb(Candidate best) {
    double stride = 0.05;
    for (size_t round = 0; round < 16 + (3 * question_.space.rank()) && stride > 1e-5; ++round) {
      std::vector<Point> moves(brood);
      for (Point& move : moves) move = near(best.point, stride);
      Candidate found = rank(moves).front();
      stride *= found.promise > best.promise ? 1.2 : 0.5;
      if (found.promise > best.promise) best = std::move(found);
    }
    return best;
  }

 private:
  Point near(const Point& point, double stride) {
    const Space& space = question_.space;
    const double leap_chance = 0.5 / static_cast<double>(space.rank());
    std::normal_distribution<double> normal;
    return space.point_of([&](size_t index) {
      const Dimension& dimension = space[index];
      const double value = point[index];
      const bool leaps = dimension.step > 0 && uniform(random_) < leap_chance;
      if (value == absent || (leaps && !dimension.is_ordered)) return dimension.from_unit(uniform(random_));
      if (!dimension.is_ordered) return value;
      const double reach = leaps ? std::max(stride, 1.5 * dimension.unit_width(value)) : stride;
      return dimension.from_unit(dimension.to_unit(value) + (reach * normal(random_)));
    });
  }

  const SamplerInput& question_;
  Random& random_;
  GaussianProcess model_;
  double lowest_;
};

}  // namespace

Point gp_point(const SamplerInput& input, Random& random) {
  Climber climber(input, random);
  std::vector<Point> scattered(scattered_candidates);
  for (Point& point : scattered) point = input.space.random_point(random);
  std::vector<Candidate> starts = climber.rank(scattered);
  starts.resize(climbs);
  const auto leader =
      std::ranges::min_element(input.history, {}, [](const Observation& one) { return std::pair(one.kind, one.loss); });
  starts.push_back({leader->point});
  for (Candidate& start : starts) start = climber.climb(start);
  return std::ranges::max_element(starts, {}, &Candidate::promise)->point;
}

}  // namespace engine::search
