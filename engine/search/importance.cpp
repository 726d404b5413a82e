#include "search/importance.hpp"

#include <algorithm>
#include <numeric>

#include "search/targets.hpp"

namespace engine::search {
namespace {

constexpr size_t most_observations = 200;
constexpr size_t draws = 512;

}  // namespace

// Total Sobol indices, by Jansen's estimator, of a Gaussian process. Asking a model and not the trials themselves
// undoes a sampler's liking for one corner of the space.
std::vector<double> importance(const Space& space, std::vector<Observation> history, uint64_t seed) {
  std::erase_if(history, [](const Observation& one) { return one.kind != Observation::Kind::scored; });
  if (space.rank() == 0 || history.size() < space.rank() + 2) return {};
  const auto [best, worst] = std::ranges::minmax_element(history, {}, &Observation::loss);
  if (best->loss() == worst->loss()) return {};
  Random random(seed);
  std::ranges::shuffle(history, random);
  history.resize(std::min(history.size(), most_observations));
  const GaussianProcess model(space, sample_of_loss(history, 0, Warp::compressed), smooth);

  std::vector<std::vector<double>> units(draws, std::vector<double>(space.rank()));
  for (auto& row : units) std::ranges::generate(row, [&] { return uniform(random); });
  const auto predict_redrawing = [&](size_t redrawn) {
    std::vector<Point> points;
    points.reserve(draws);
    for (const auto& row : units) {
      points.push_back(space.point_of(
          [&](size_t index) { return space[index].from_unit(index == redrawn ? uniform(random) : row[index]); }));
    }
    return model.means(points);
  };
  const auto before = predict_redrawing(space.rank());
  std::vector<double> shares(space.rank());
  for (size_t index = 0; index < space.rank(); ++index) {
    const auto after = predict_redrawing(index);
    for (size_t row = 0; row < draws; ++row) shares[index] += (after[row] - before[row]) * (after[row] - before[row]);
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (!(total > 0)) return {};
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace engine::search
