#include "search/sampler.hpp"

#include <algorithm>

namespace engine::search {
namespace {

// A model is fitted only after this many points, of which enough have a score. Until then they are Sobol's.
struct Opening {
  int64_t points = 0;
  int64_t scores = 0;
};
constexpr int redraws = 100;

Opening opening_of(Method method, const SamplerInput& input) {
  if (!input.earlier.empty()) return {input.given + (2 * std::ssize(input.earlier)), 2};
  return method == Method::automatic ? Opening{5, 3} : Opening{10, 5};
}

/// Every other one is a good point of an earlier sweep. Not its next best, which would be much like its best.
Point opening_point(const SamplerInput& input, Random& random) {
  const int64_t own = std::max<int64_t>(input.number - input.given, 0);
  const auto turn = static_cast<size_t>(own / 2);
  if (input.earlier.empty() || own % 2 != 0) return sobol_point(input.space, input.seed, input.number);
  const History& earlier = input.earlier[turn % input.earlier.size()];
  return input.space.nearest(earlier[4 * (turn / input.earlier.size()) % earlier.size()].point, random);
}

Point first_choice(Method method, const SamplerInput& input, Random& random) {
  const Space& space = input.space;
  if (method == Method::grid)
    return space.contains(input.previous) ? space.after(input.previous, input.leads) : space.first(input.leads);
  if (method == Method::random) return space.random_point(random);
  if (method == Method::sobol) return sobol_point(space, input.seed, input.number);
  const auto scores = std::ranges::count_if(input.history, [&](const Observation& one) {
    return one.kind == Observation::Kind::scored && (method != Method::tpe || space.contains(one.point));
  });
  if (const Opening opening = opening_of(method, input); input.number < opening.points || scores < opening.scores)
    return opening_point(input, random);
  return method == Method::tpe ? tpe_point(input, random) : bayesian_point(method, input, random);
}

}  // namespace

Point suggest(Method method, const SamplerInput& input) {
  if (input.space.rank() == 0) return {};
  std::seed_seq seeds{input.seed, input.seed >> 32U, static_cast<uint64_t>(input.number)};
  Random random(seeds);
  Point point = first_choice(method, input, random);
  for (int redraw = 0; method != Method::grid && redraw < redraws && input.tried.contains(point); ++redraw)
    point = input.space.random_point(random);
  // Chance is slow to find the last few points of a finite space.
  if (input.space.is_finite()) {
    for (size_t walked = 0; walked < input.tried.size() && input.tried.contains(point); ++walked)
      point = input.space.after(point, input.leads);
  }
  return point;
}

}  // namespace engine::search
