#include "scheduler/sizing.hpp"

#include "scheduler/growth.hpp"

namespace engine::scheduler {

std::optional<Footprint> size_on(const Snapshot& snapshot, size_t index, const Demand& demand) {
  const Device& device = snapshot.devices[index];
  // What it must have, and what it should be given if the device has that much.
  Footprint least = demand.needed;
  Footprint wanted = demand.wanted;
  if (const auto& estimate = demand.estimate) {
    const Footprint& peak = estimate->footprint.peak;
    if (estimate->is_measured) least = larger_of(least, peak);
    wanted = larger_of(wanted, larger_of(estimate->likely_peak(), with_margin(peak, device.is_gpu)));
    if (peak.device.is_zero()) wanted.device = device.budget;
  }
  if (demand.fixed_device) least.device = wanted.device = *demand.fixed_device;
  if (demand.fixed_host) least.host = wanted.host = *demand.fixed_host;
  if (wanted.device.is_zero() && !demand.is_absent) return std::nullopt;

  const Bytes host_room = std::min(snapshot.host_budget - snapshot.host_held_by_others, snapshot.sharing.most.host);
  Footprint room{device.budget - device.held_by_others, host_room};
  if (!device.is_gpu) {
    room = {std::min(room.device, host_room), {}};
    least.host = {};
  } else if (wanted.host.is_zero()) {
    // Nothing of it has been measured, and it is the host that it will fill.
    wanted.host = demand.is_absent ? host_room * (1.0 / 6) : first_host_reservation(snapshot);
  }
  if (device.is_gpu) room.device = std::min(room.device, snapshot.sharing.most.device);
  if (demand.is_absent) return Footprint{{}, std::max(least.host, std::min(wanted.host, host_room))};
  if (device.is_unified) room.device = std::min(room.device, host_room - wanted.host);
  // Never a sliver, however much other programs have taken.
  least.device = std::max(least.device, std::min(wanted.device, device.budget) * 0.5);
  return larger_of(least, smaller_of(wanted, room));
}

Footprint cautious_peak(const std::optional<KnownFootprint>& own, const std::optional<KnownFootprint>& siblings) {
  if (own && own->is_whole) return own->peak;
  const Footprint so_far = own ? own->peak : siblings.value_or(KnownFootprint{}).peak;
  return siblings && siblings->is_whole ? larger_of(so_far, siblings->peak) : so_far * 2;
}

Bytes context_in(Bytes reserved, Bytes known) {
  return known.is_zero() ? std::min(mebibytes(512), reserved * 0.5) : known;
}

}  // namespace engine::scheduler
