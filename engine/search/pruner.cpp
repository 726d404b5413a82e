#include "search/pruner.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace engine::search {
namespace {

int64_t bracket_of(const MedianRule&, int64_t) { return 0; }

/// Brackets that prune later get fewer points, so that each costs about the same.
int64_t bracket_of(const HalvingRule& rule, int64_t point) {
  std::vector<double> shares(rule.brackets);
  for (int64_t bracket = 0; bracket < rule.brackets; ++bracket)
    shares[bracket] = std::pow(rule.reduction_factor, -bracket) / static_cast<double>(rule.brackets - bracket);
  std::partial_sum(shares.begin(), shares.end(), shares.begin());
  // Multiples of the golden ratio spread evenly, however few they are.
  const double place = std::fmod(static_cast<double>(point) * std::numbers::phi, 1) * shares.back();
  return std::ranges::lower_bound(shares, place) - shares.begin();
}

bool judges_at(const MedianRule& rule, int64_t, int64_t epoch) { return epoch >= rule.min_epochs; }

bool judges_at(const HalvingRule& rule, int64_t bracket, int64_t epoch) {
  int64_t rung = 0;
  int64_t rung_epoch = rule.min_epochs;
  for (; rung_epoch < epoch; rung_epoch *= rule.reduction_factor) ++rung;
  return rung_epoch == epoch && rung >= bracket;
}

bool falls_short(const MedianRule& rule, const std::vector<double>& rivals, double loss) {
  if (std::ssize(rivals) < rule.startup_trials) return false;
  return loss > std::midpoint(rivals[(rivals.size() - 1) / 2], rivals[rivals.size() / 2]);
}

bool falls_short(const HalvingRule& rule, const std::vector<double>& rivals, double loss) {
  const int64_t places = std::max<int64_t>(1, (std::ssize(rivals) + 1) / rule.reduction_factor);
  return !rivals.empty() && loss > rivals[places - 1];
}

}  // namespace

std::optional<Pruner::Verdict> Pruner::report(int64_t point, int64_t epoch, double loss) {
  const auto judge = [&](const auto& rule) -> std::optional<Verdict> {
    const int64_t bracket = bracket_of(rule, point);
    if (!judges_at(rule, bracket, epoch)) return std::nullopt;
    std::vector<double>& rivals = losses_[{bracket, epoch}];
    const double comparable = std::isfinite(loss) ? loss : HUGE_VAL;
    const auto place = std::ranges::lower_bound(rivals, comparable);
    const Verdict verdict{place - rivals.begin(), std::ssize(rivals)};
    const bool stops = falls_short(rule, rivals, comparable);
    if (std::isfinite(loss)) rivals.insert(place, loss);
    return stops ? std::optional(verdict) : std::nullopt;
  };
  return std::visit(judge, rule_);
}

}  // namespace engine::search
