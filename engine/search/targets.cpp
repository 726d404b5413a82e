#include "search/targets.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace engine::search {
namespace {

using enum Observation::Kind;

/// The inverse of the normal distribution function, by Newton's method.
double probit(double share) {
  double z = 0;
  for (int step = 0; step < 16; ++step) {
    const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    z -= ((std::erfc(-z / std::numbers::sqrt2) / 2) - share) / density;
  }
  return z;
}

/// Gives what zero has become.
double standardise(std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  for (double& value : values) value -= mean;
  const double spread = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count);
  for (double& value : values) value /= std::max(spread, 1e-12);
  return -mean / std::max(spread, 1e-12);
}

size_t most_rungs(const History& history) {
  size_t most = 0;
  for (const Observation& one : history) most = std::max(most, one.rungs.size());
  return most;
}

}  // namespace

void level_losses(History& history) {
  std::vector<Observation*> all;
  for (Observation& one : history) {
    if (one.kind == scored) all.push_back(&one);
  }
  if (std::ranges::all_of(all, &Observation::is_final)) return;
  const size_t rungs = most_rungs(history);
  for (size_t objective = 0; objective < all.front()->scores.losses.size(); ++objective) {
    std::vector<double> levelled(all.size(), NAN);
    for (size_t rung = 0; rung <= rungs; ++rung) {
      std::vector<std::pair<double, size_t>> order;
      std::vector<double> traded;
      for (size_t at = 0; at < all.size(); ++at) {
        const Observation& one = *all[at];
        if (rung >= one.rungs.size() && !one.is_final && rung > 0) continue;
        const double loss = (rung < one.rungs.size() ? one.rungs[rung] : one.scores).losses[objective];
        if (!std::isfinite(loss)) continue;
        order.emplace_back(loss, at);
        traded.push_back(std::isnan(levelled[at]) ? loss : levelled[at]);
      }
      std::ranges::sort(order);
      std::ranges::sort(traded);
      for (size_t place = 0; place < order.size(); ++place) levelled[order[place].second] = traded[place];
    }
    for (size_t at = 0; at < all.size(); ++at) {
      if (!std::isnan(levelled[at])) all[at]->scores.losses[objective] = levelled[at];
    }
  }
}

Sample sample_of_loss(const History& history, size_t objective, Warp warp) {
  std::vector<double> losses;
  std::vector<const Observation*> rows;
  for (const Observation& one : history) {
    const bool has_loss = one.kind == scored && std::isfinite(one.scores.losses[objective]);
    if (has_loss) losses.push_back(one.scores.losses[objective]);
    if (has_loss || (one.kind == failed && objective == 0)) rows.push_back(&one);
  }
  if (losses.empty()) return {};
  std::ranges::sort(losses);
  const double median = losses[losses.size() / 2];
  const double spread = median > losses.front() ? median - losses.front() : losses.back() - median;
  const auto rungs = static_cast<double>(std::max<size_t>(most_rungs(history), 1));

  Sample sample;
  for (const Observation* one : rows) {
    const bool has_failed = one->kind == failed;
    const double loss = has_failed ? losses.back() : one->scores.losses[objective];
    const double excess = spread > 0 ? (loss - median) / spread : 0;
    const auto ties = std::ranges::equal_range(losses, loss);
    const auto ends = has_failed ? std::ssize(losses) + std::ssize(rows)
                                 : (ties.begin() - losses.begin()) + (ties.end() - losses.begin());
    sample.points.push_back(one->point);
    sample.targets.push_back(warp == Warp::ranked
                                 ? std::min(excess, 0.0) +
                                       probit(static_cast<double>(ends) / static_cast<double>(2 * rows.size()))
                                 : (excess > 0 ? std::log1p(std::min(excess, 1e6)) : excess) + (has_failed ? 0.5 : 0));
    const bool is_early = !has_failed && !one->is_final && objective == 0;
    sample.doubts.push_back(is_early ? 1 - ((static_cast<double>(one->rungs.size()) - 1) / rungs) : 0);
  }
  standardise(sample.targets);
  return sample;
}

Sample sample_of_excess(const History& history, size_t constraint, double& limit) {
  Sample sample;
  std::vector<double> sizes;
  for (const Observation& one : history) {
    if (one.kind != scored || !std::isfinite(one.scores.excesses[constraint])) continue;
    sample.points.push_back(one.point);
    sample.targets.push_back(one.scores.excesses[constraint]);
    sizes.push_back(std::abs(sample.targets.back()));
  }
  if (sizes.empty()) return {};
  std::ranges::sort(sizes);
  // Compressed far from the limit, where only the side matters.
  const double scale = std::max({sizes[sizes.size() / 4], sizes.back() * 1e-6, 1e-300});
  for (double& target : sample.targets) target = std::asinh(target / scale);
  limit = standardise(sample.targets);
  sample.doubts.resize(sizes.size());
  return sample;
}

}  // namespace engine::search
