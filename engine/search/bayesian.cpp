// Bayesian optimisation: chooses the point that promises most under Gaussian processes.

#include <algorithm>
#include <cmath>

#include "search/acquisition.hpp"

namespace engine::search {
namespace {

constexpr Acquisition::Style gp_style{smooth, Warp::compressed};
constexpr Acquisition::Style automatic_style{rugged, Warp::ranked, 1.3};

/// How hard the most promising point is looked for.
struct Effort {
  size_t scattered = 0;
  size_t climbs = 0;  ///< from the best of those. One more starts from the best point so far
  size_t rounds = 0;
};
constexpr int brood = 12;
// A spared point is chosen by those that passed this many rungs, if there are enough of them.
constexpr size_t late_rungs = 3;
constexpr int64_t fewest_late = 4;

Effort effort_of(Method method, const SamplerInput& input) {
  if (method == Method::gp) return {512, 4, 16 + (3 * std::min<size_t>(input.space.rank(), 10))};
  // The very peak would be the point that starts fastest, again and again.
  if (input.purpose == Purpose::screened) return {.scattered = 48};
  return input.purpose == Purpose::spared ? Effort{.scattered = 256} : Effort{256, 2, 12};
}

History history_for(const SamplerInput& input) {
  History history = input.history;
  const auto is_early = [](const Observation& one) {
    return one.kind == Observation::Kind::scored && !one.is_final && one.rungs.size() < late_rungs;
  };
  const auto scores = std::ranges::count(history, Observation::Kind::scored, &Observation::kind);
  if (input.purpose == Purpose::spared && scores - std::ranges::count_if(history, is_early) >= fewest_late)
    std::erase_if(history, is_early);
  level_losses(history);
  return history;
}

struct Candidate {
  Point point;
  double promise = -HUGE_VAL;
};

/// Climbs by random moves, which treat reals, integers, lists and conditions alike.
class Climber {
 public:
  Climber(const SamplerInput& input, const Acquisition& acquisition, Random& random)
      : input_(input), acquisition_(acquisition), random_(random) {}

  /// The most promising first.
  std::vector<Candidate> rank(const std::vector<Point>& points) const {
    const std::vector<double> promises = acquisition_.promise(points);
    std::vector<Candidate> ranked(points.size());
    for (size_t at = 0; at < points.size(); ++at) {
      ranked[at].point = points[at];
      if (!std::isnan(promises[at]) && !input_.tried.contains(points[at])) ranked[at].promise = promises[at];
    }
    std::ranges::stable_sort(ranked, std::greater{}, &Candidate::promise);
    return ranked;
  }

  Candidate climb(Candidate best, size_t rounds) {
    double stride = 0.05;
    for (size_t round = 0; round < rounds && stride > 1e-5; ++round) {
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
    const Space& space = input_.space;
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

  const SamplerInput& input_;
  const Acquisition& acquisition_;
  Random& random_;
};

}  // namespace

Point bayesian_point(Method method, const SamplerInput& input, Random& random) {
  const Acquisition acquisition(input.space, history_for(input), input.earlier,
                                method == Method::gp ? gp_style : automatic_style);
  const Effort effort = effort_of(method, input);
  Climber climber(input, acquisition, random);
  std::vector<Point> scattered(effort.scattered);
  for (Point& point : scattered) point = input.space.random_point(random);
  std::vector<Candidate> starts = climber.rank(scattered);
  if (effort.climbs == 0) return starts.front().point;
  starts.resize(effort.climbs);
  if (const auto& front = acquisition.front(); !front.empty())
    starts.push_back({input.space.nearest(front[random() % front.size()], random)});
  for (Candidate& start : starts) start = climber.climb(start, effort.rounds);
  return std::ranges::max_element(starts, {}, &Candidate::promise)->point;
}

}  // namespace engine::search
