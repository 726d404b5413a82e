#include "search/sampler.hpp"

#include <algorithm>

namespace engine::search {
namespace {

// A model is fitted only after this many points, of which enough have a score. Until then they are Sobol's.
constexpr int64_t opening_points = 10;
constexpr int64_t fewest_scores = 5;
constexpr int redraws = 100;

Point first_choice(Method method, const Question& question, Random& random) {
  const Space& space = question.space;
  if (method == Method::grid) return question.number == 0 ? space.first() : space.after(question.previous);
  if (method == Method::random) return space.random_point(random);
  const auto scores = std::ranges::count(question.history, Observation::Kind::scored, &Observation::kind);
  if (method == Method::sobol || question.number < opening_points || scores < fewest_scores)
    return sobol_point(space, question.seed, question.number);
  return method == Method::tpe ? tpe_point(question, random) : gp_point(question, random);
}

}  // namespace

Point suggest(Method method, const Question& question) {
  if (question.space.rank() == 0) return {};
  std::seed_seq seeds{question.seed, question.seed >> 32U, static_cast<uint64_t>(question.number)};
  Random random(seeds);
  Point point = first_choice(method, question, random);
  for (int redraw = 0; redraw < redraws && question.tried.contains(point); ++redraw)
    point = question.space.random_point(random);
  // Chance is slow to find the last few points of a finite space.
  if (question.space.is_finite()) {
    for (size_t walked = 0; walked < question.tried.size() && question.tried.contains(point); ++walked)
      point = question.space.after(point);
  }
  return point;
}

}  // namespace engine::search
