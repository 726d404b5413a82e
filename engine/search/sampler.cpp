#include "search/sampler.hpp"

#include <algorithm>

namespace engine::search {
namespace {

// A model is fitted only after this many points, of which enough have a score. Until then they are Sobol's.
constexpr int64_t opening_points = 10;
constexpr int64_t fewest_scores = 5;
constexpr int redraws = 100;

Point first_choice(Method method, const SamplerInput& input, Random& random) {
  const Space& space = input.space;
  if (method == Method::grid)
    return input.number == 0 ? space.first(input.leads) : space.after(input.previous, input.leads);
  if (method == Method::random) return space.random_point(random);
  const auto scores = std::ranges::count(input.history, Observation::Kind::scored, &Observation::kind);
  if (method == Method::sobol || input.number < opening_points || scores < fewest_scores)
    return sobol_point(space, input.seed, input.number);
  return method == Method::tpe ? tpe_point(input, random) : gp_point(input, random);
}

}  // namespace

Point suggest(Method method, const SamplerInput& input) {
  if (input.space.rank() == 0) return {};
  std::seed_seq seeds{input.seed, input.seed >> 32U, static_cast<uint64_t>(input.number)};
  Random random(seeds);
  Point point = first_choice(method, input, random);
  for (int redraw = 0; redraw < redraws && input.tried.contains(point); ++redraw)
    point = input.space.random_point(random);
  // Chance is slow to find the last few points of a finite space.
  if (input.space.is_finite()) {
    for (size_t walked = 0; walked < input.tried.size() && input.tried.contains(point); ++walked)
      point = input.space.after(point);
  }
  return point;
}

}  // namespace engine::search
