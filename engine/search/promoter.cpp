#include "search/promoter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace engine::search {
namespace {

// However long a trial is, the first rung that counts is no less than this part of it.
constexpr int64_t finest_part = 64;
// Where points are few, up to this many of them are thinned gently: to a half, and then by a quarter at each rung.
constexpr double few_points = 32;

/// A tie goes to the older point, or a plateau would promote all that lie on it.
bool beats(const Scores& one, int64_t its_point, const Scores& other, int64_t other_point) {
  return dominates(one, other) || (its_point < other_point && one.losses == other.losses && !dominates(other, one));
}

void count(Tally& winner, Tally& loser, int64_t change) {
  winner.worse += change;
  loser.better += change;
}

}  // namespace

double projected_loss(const std::vector<double>& lowest, int64_t length) {
  const int64_t now = std::ssize(lowest);
  if (now < 3) return lowest.back();
  // The lesser of the last two stretches' gains, as a lucky report makes one.
  const int64_t stretch = std::max<int64_t>(1, now / 4);
  const double middle = lowest[now - 1 - stretch];
  const double gain = std::fmin(lowest[now - 1 - (2 * stretch)] - middle, middle - lowest.back());
  const auto ahead = static_cast<double>(length > now ? std::min(now, length - now) : now);
  return lowest.back() - (std::isfinite(gain) ? gain * ahead / static_cast<double>(stretch) : 0);
}

/// Adds `entry`'s results against all the others to their tallies and its own, or takes them out.
void Promoter::compare(Rung& rung, Entry& entry, int64_t change) {
  for (Entry& other : rung) {
    for (const auto& [scores, tally] :
         {std::pair(&Entry::scores, &Entry::tally), std::pair(&Entry::projected, &Entry::projected_tally)}) {
      if (beats(entry.*scores, entry.point, other.*scores, other.point)) {
        count(entry.*tally, other.*tally, change);
      } else if (beats(other.*scores, other.point, entry.*scores, entry.point)) {
        count(other.*tally, entry.*tally, change);
      }
    }
  }
}

void Promoter::enter(int64_t point, const Scores& scores, double projected) {
  const size_t index = reached_[point]++;
  rungs_.resize(std::max(rungs_.size(), index + 1));
  Entry entry{point, scores, scores};
  entry.projected.losses.front() = projected;
  if (!std::isfinite(scores.losses.front())) {
    std::ranges::fill(entry.scores.losses, HUGE_VAL);
    entry.projected = entry.scores;
  }
  Rung& rung = rungs_[index];
  compare(rung, entry, 1);
  rung.insert(std::ranges::lower_bound(rung, point, {}, &Entry::point), std::move(entry));
}

void Promoter::withdraw(int64_t point) {
  const auto reached = reached_.extract(point);
  for (size_t index = 0; reached && index < reached.mapped(); ++index) {
    Rung& rung = rungs_[index];
    const auto found = std::ranges::lower_bound(rung, point, {}, &Entry::point);
    Entry entry = std::move(*found);
    rung.erase(found);
    compare(rung, entry, -1);
  }
}

void Promoter::set_waiting(int64_t point, bool is_waiting) {
  const auto reached = reached_.find(point);
  for (size_t index = 0; reached != reached_.end() && index < reached->second; ++index)
    std::ranges::lower_bound(rungs_[index], point, {}, &Entry::point)->is_waiting =
        is_waiting && index + 1 == reached->second;
}

double Promoter::place_of(const Entry& entry, const Rung& rung) {
  const int64_t rivals = std::ssize(rung) - 1;
  return std::min(entry.tally.place(rivals), 2 * entry.projected_tally.place(rivals));
}

bool Promoter::passes(const Entry& entry, size_t rung, const Outlook& outlook) const {
  const int64_t report = int64_t{1} << rung;
  const int round = static_cast<int>(rung) - std::bit_width(static_cast<uint64_t>(outlook.length / finest_part));
  const bool is_spared = outlook.phase != Outlook::Phase::last_stretch && spared_.contains(entry.point);
  if (4 * report >= 3 * outlook.length || (is_spared && 4 * report < outlook.length)) return true;
  if (outlook.phase == Outlook::Phase::last_stretch) return false;
  if (round < 0) return true;
  const auto points = static_cast<double>(outlook.points);
  double places = points / 4 * std::pow(0.5, round);
  if (outlook.has_few_points) places = std::max(places, std::min(points, few_points) / 2 * std::pow(0.75, round));
  if (outlook.phase == Outlook::Phase::finishing) places = std::max(places, 1.0);
  return place_of(entry, rungs_[rung]) + 1 <= places;
}

std::optional<std::pair<double, int64_t>> Promoter::best_waiting() const {
  std::optional<std::pair<double, int64_t>> best;
  for (size_t rung = rungs_.size(); rung-- > 0;) {
    for (const Entry& entry : rungs_[rung]) {
      const double place = entry.tally.place(std::ssize(rungs_[rung]) - 1);
      if (entry.is_waiting && (!best || place < best->first)) best = {place, entry.point};
    }
  }
  return best;
}

std::optional<Verdict> Promoter::judge(int64_t point, bool can_wait, const Outlook& outlook) const {
  const size_t index = reached_.at(point) - 1;
  const Rung& rung = rungs_[index];
  const Entry& entry = *std::ranges::lower_bound(rung, point, {}, &Entry::point);
  const int64_t rivals = std::ssize(rung) - 1;
  Outlook seen = outlook;
  // Early on, most leaders are only the best of a few, and there is time to find better.
  if (!can_wait && !outlook.is_early) seen.phase = Outlook::Phase::finishing;
  if (passes(entry, index, seen)) return std::nullopt;
  if (seen.phase == Outlook::Phase::last_stretch) {
    const auto rival = best_waiting();
    if (!rival || entry.tally.place(rivals) <= rival->first) return std::nullopt;
  }
  return Verdict{entry.tally.better, rivals};
}

std::optional<int64_t> Promoter::next(const Outlook& outlook) const {
  if (outlook.phase == Outlook::Phase::last_stretch) {
    const auto best = best_waiting();
    return best ? std::optional(best->second) : std::nullopt;
  }
  for (size_t rung = rungs_.size(); rung-- > 0;) {
    const Entry* chosen = nullptr;
    for (const Entry& entry : rungs_[rung]) {
      if (!entry.is_waiting || (chosen != nullptr && chosen->tally.better <= entry.tally.better)) continue;
      if (passes(entry, rung, outlook)) chosen = &entry;
    }
    if (chosen != nullptr) return chosen->point;
  }
  return std::nullopt;
}

}  // namespace engine::search
