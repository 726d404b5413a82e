#pragma once

#include <span>

#include "scheduler/snapshot.hpp"

// How much of a device's compute a run takes, and whether one more would raise the device's combined speed.
namespace engine::scheduler {

/// Where its card does not tell, or it ends too soon. Eight of these go on a card.
inline constexpr double unreadable_card_share = 0.2;

/// What to count for a run of that many threads, of which this much is known.
Compute counted(const ComputeShare& share, int threads);

bool has_cores_for(double wanted, double taken, int cores);
bool has_card_for(double wanted, double taken);

/// The cores that processes would have used by themselves. In that time they ran, and waited for a core, this long.
double cores_wanted(Seconds elapsed, Seconds running, Seconds waiting);

/// A run that trains on a card.
struct Pace {
  std::optional<double> share;  ///< as in ComputeShare::card
  double expected = 0;          ///< until that is known
  Seconds step_time{};          ///< lately; 0 if it shows no steps
  Seconds step_time_alone{};    ///< seen or inferred; 0 until then
};

/// Divides a card's utilization among all the runs that train on it. A card that is always busy says no more than
/// that, so how far it is oversubscribed is read from how much their steps have slowed.
void apportion(double utilization, std::span<Pace* const> runs);

}  // namespace engine::scheduler
