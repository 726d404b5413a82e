#include "scheduler/growth.hpp"

#include "scheduler/ledger.hpp"

namespace engine::scheduler {
namespace {

/// The most that `grower` could hold beside the others. Where its card's memory is the host's, `need` divides that.
Footprint room_for(const Snapshot& snapshot, const std::vector<Holding>& holdings, const Holding& grower,
                   Footprint need) {
  const Ledger others =
      Ledger::of(snapshot, holdings, [&](const Holding& holding) { return holding.rank.id != grower.rank.id; });
  Footprint room{others.free_on(grower.devices.front()), others.free_on_host()};
  for (const size_t device : grower.devices)
    room.device = std::min(room.device, others.free_on(device, grower.devices.size()));
  if (!snapshot.devices[grower.devices.front()].is_gpu) {
    room = {std::min(room.device, room.host * (1.0 / static_cast<double>(grower.devices.size()))), {}};
  }
  if (snapshot.devices[grower.devices.front()].is_unified) {
    // While it is measured, its host memory grows at the cost of what it has shown no need for on the card.
    const Bytes kept = std::min(grower.reserved.device, grower.measuring.value_or(grower.reserved).device);
    const Bytes host =
        std::max(grower.reserved.host, std::min(need.host * 1.1, room.host - std::max(kept, need.device)));
    return {std::max(kept, std::min(room.device, room.host - host)), host};
  }
  // What it already holds is its own, even if another program has since moved in.
  return larger_of(room, grower.reserved);
}

bool covers(Footprint room, Footprint need) { return larger_of(room, need) == room; }

}  // namespace

Footprint with_margin(Footprint peak, bool on_gpu) {
  const auto on_host = [](Bytes bytes) { return bytes + std::max(bytes * 0.1, mebibytes(16)); };
  // A GPU's allocator is exact and capped, so its peak varies less than a process's.
  if (on_gpu) return {peak.device + std::max(peak.device * 0.05, mebibytes(64)), on_host(peak.host)};
  return {on_host(peak.device), {}};
}

std::optional<std::vector<Resize>> grow(const Snapshot& snapshot, RunId run, Footprint need, Footprint wanted) {
  std::vector<Holding> holdings = snapshot.holdings;
  const auto grower = std::ranges::find(holdings, run, [](const Holding& holding) { return holding.rank.id; });
  if (grower == holdings.end() || grower->devices.empty()) return std::nullopt;
  wanted = larger_of(larger_of(wanted, need), grower->reserved);

  std::vector<Resize> resizes;
  const auto take_from_measurements = [&](Footprint goal, const auto& least_of) {
    for (Holding& other : holdings) {
      const Footprint room = room_for(snapshot, holdings, *grower, need);
      if (covers(room, goal)) break;
      if (!other.measuring || &other == &*grower) continue;
      const Bytes before = other.reserved.device;
      const Bytes missing = (goal.device - room.device) + (goal.host - room.host);
      other.reserved.device = std::min(before, std::max(before - missing, least_of(other, other.measuring->device)));
      if (room_for(snapshot, holdings, *grower, need) == room) {
        other.reserved.device = before;
      } else {
        resizes.push_back({other.rank.id, other.reserved});
      }
    }
  };
  take_from_measurements(wanted, [](const Holding&, Bytes likely) { return likely; });
  // A run that has trained has more to lose than one that has just begun.
  if (!grower->measuring)
    take_from_measurements(need, [](const Holding& other, Bytes likely) { return other.shown.value_or(likely); });

  const Footprint room = room_for(snapshot, holdings, *grower, need);
  if (!covers(room, need)) return std::nullopt;
  resizes.push_back({run, smaller_of(wanted, room)});
  return resizes;
}

}  // namespace engine::scheduler
