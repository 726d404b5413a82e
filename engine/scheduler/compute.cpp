#include "scheduler/compute.hpp"

#include <array>

namespace engine::scheduler {
namespace {

constexpr double least_cores = 1.0 / 64;
constexpr double least_of_card = 0.05;
// Two of these go on a card at once, and show what more can.
constexpr double unknown_card_share = 0.9;
// A card's combined speed has all but stopped rising by the time that its runs' shares add up to this.
constexpr double full_card = 1.75;
constexpr double heavy = 0.6;
constexpr double saturated = 0.9;
constexpr double always_busy = 0.97;
// Less is noise.
constexpr double clear_slowdown = 1.15;
constexpr double smoothing = 0.3;

struct Point {
  double load = 0;  ///< the sum of the runs' shares
  double slowdown = 1;
};

// The medians of Lucid's 1,388 pairs on an RTX 3090 (Hu et al., ASPLOS 2023). Beyond them, nothing more is gained.
constexpr std::array<Point, 6> contention{{{0, 1}, {0.7, 1.015}, {1.25, 1.117}, {1.65, 1.37}, {1.9, 1.55}, {190, 155}}};

double along_contention(double value, double Point::* from, double Point::* to) {
  const auto* above = std::find_if(contention.begin() + 1, contention.end() - 1,
                                   [&](const Point& point) { return point.*from >= value; });
  const Point& below = *(above - 1);
  return below.*to + ((value - below.*from) * (above->*to - below.*to) / (above->*from - below.*from));
}

/// The median, since contention slows them all, and a change in one run's own work only that one.
std::optional<double> slowdown_of(std::span<Pace* const> runs) {
  std::vector<double> slowdowns;
  for (const Pace* run : runs) {
    if (run->step_time > Seconds(0) && run->step_time_alone > Seconds(0))
      slowdowns.push_back(std::max(run->step_time / run->step_time_alone, 1.0));
  }
  if (slowdowns.empty()) return std::nullopt;
  std::ranges::sort(slowdowns);
  const size_t middle = (slowdowns.size() - 1) / 2;
  return slowdowns.size() == 2 ? slowdowns.front() : (slowdowns[middle] + slowdowns[slowdowns.size() / 2]) / 2;
}

}  // namespace

Compute counted(const ComputeShare& share, int threads) {
  return {std::max(share.cores.value_or(threads), least_cores),
          std::max(share.card.value_or(unknown_card_share), least_of_card)};
}

bool has_cores_for(double wanted, double taken, int cores) {
  // Half a core is enough to gain from, but a run's threads must not outnumber the idle cores.
  return cores == 0 || taken + wanted - (std::min(wanted, 1.0) / 2) <= cores;
}

bool has_card_for(double wanted, double taken) { return taken + (wanted / 2) <= full_card; }

double cores_wanted(Seconds elapsed, Seconds running, Seconds waiting) {
  if (running <= Seconds(0)) return 0;
  // Without the waiting, the time in which they had work would have been that much shorter.
  const Seconds ready = running + std::max(waiting, Seconds(0));
  const Seconds with_work = std::min(ready, elapsed);
  return running / (elapsed - with_work + (with_work * (running / ready)));
}

void apportion(double utilization, std::span<Pace* const> runs) {
  double known = 0;
  double expected = 0;
  int newcomers = 0;
  for (const Pace* run : runs) {
    known += run->share.value_or(0);
    expected += run->share.value_or(run->expected);
    newcomers += run->share ? 0 : 1;
  }
  const bool is_alone = runs.size() == 1;
  const std::optional<double> slowdown = slowdown_of(runs);
  double load = utilization;
  if (!is_alone && slowdown && (utilization > saturated || *slowdown > clear_slowdown)) {
    load = std::max(load, along_contention(*slowdown, &Point::slowdown, &Point::load));
  } else if (!is_alone && utilization > always_busy) {
    // They began together. Erring low lets one more in, whose effect on their steps shows the truth.
    load = std::max(load, (load + expected) / 2);
  }
  load = std::min(load, static_cast<double>(runs.size()));

  // On a card that is always busy, a newcomer's share shows only once the others' steps have slowed.
  const bool may_be_heavy = newcomers > 0 && expected - known > heavy * newcomers;
  if (known > 0 && may_be_heavy && utilization > always_busy) load = std::max(load, expected);

  for (Pace* run : runs) {
    double share = (load - known) / std::max(newcomers, 1);
    if (run->share) share = *run->share * (newcomers > 0 ? 1 : 1 + (smoothing * ((load / known) - 1)));
    run->share = std::clamp(share, least_of_card / 5, 1.0);
    if (is_alone) run->step_time_alone = run->step_time;
    if (run->step_time_alone <= Seconds(0))
      run->step_time_alone = run->step_time / along_contention(load, &Point::load, &Point::slowdown);
  }
}

}  // namespace engine::scheduler
