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

/// How many times a point of this bracket has been judged before `report`, or nothing if it is not judged then.
std::optional<int64_t> round_at(const MedianRule&, int64_t, const Pruner::Report& report) {
  return report.number - report.first_judged;
}

std::optional<int64_t> round_at(const HalvingRule& rule, int64_t bracket, const Pruner::Report& report) {
  int64_t rung = 0;
  int64_t rung_report = report.first_judged;
  for (; rung_report < report.number; rung_report *= rule.reduction_factor) ++rung;
  return rung_report == report.number && rung >= bracket ? std::optional(rung - bracket) : std::nullopt;
}

double first_loss(const Scores& scores) { return scores.losses.front(); }

struct Contest {
  const std::vector<Scores>& rivals;
  int64_t round = 0;
  size_t entrants = 0;  ///< rivals in the first round
  double place = 0;
};

bool falls_short(const MedianRule& rule, const Contest& contest, const Scores& scores) {
  const auto& rivals = contest.rivals;
  if (std::ssize(rivals) < rule.startup_trials) return false;
  if (!scores.is_single()) return 2 * contest.place > static_cast<double>(rivals.size());
  return first_loss(scores) >
         std::midpoint(first_loss(rivals[(rivals.size() - 1) / 2]), first_loss(rivals[rivals.size() / 2]));
}

// The places at a rung go by the entrants, and not by those that came this far. A sampler that keeps improving gets
// more than their share past each rung, and the excess would otherwise compound.
bool falls_short(const HalvingRule& rule, const Contest& contest, const Scores&) {
  size_t places = contest.entrants + 1;
  for (int64_t round = 0; round <= contest.round; ++round) places = std::max<size_t>(1, places / rule.reduction_factor);
  return contest.place >= static_cast<double>(places);
}

}  // namespace

std::optional<Verdict> Pruner::report(int64_t point, const Report& report) {
  Scores scores = report.scores;
  const bool is_rival = std::isfinite(first_loss(scores));
  if (!is_rival) std::ranges::fill(scores.losses, HUGE_VAL);
  const auto judge = [&](const auto& rule) -> std::optional<Verdict> {
    const int64_t bracket = bracket_of(rule, point);
    const auto round = round_at(rule, bracket, report);
    if (!round) return std::nullopt;
    std::vector<Scores>& rivals = rivals_[{bracket, report.fit, *round}];
    const auto slot = std::ranges::lower_bound(rivals, first_loss(scores), {}, first_loss);
    Tally tally{slot - rivals.begin(), rivals.end() - slot};
    if (!scores.is_single()) {
      tally = {std::ranges::count_if(rivals, [&](const Scores& rival) { return dominates(rival, scores); }),
               std::ranges::count_if(rivals, [&](const Scores& rival) { return dominates(scores, rival); })};
    }
    const Verdict verdict{tally.better, std::ssize(rivals)};
    // Those of the first fit, or each fold would thin the survivors of the last as much again.
    const size_t entrants = rivals_.lower_bound({bracket, 0, 0})->second.size();
    const bool stops = falls_short(rule, {rivals, *round, entrants, tally.place(verdict.rivals)}, scores);
    if (is_rival) rivals.insert(slot, scores);
    return stops ? std::optional(verdict) : std::nullopt;
  };
  return std::visit(judge, rule_);
}

}  // namespace engine::search
