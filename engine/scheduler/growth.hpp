#pragma once

#include <optional>
#include <vector>

#include "scheduler/snapshot.hpp"

namespace engine::scheduler {

/// What to reserve for a measured peak.
Footprint with_margin(Footprint peak, bool on_gpu);

/// The host memory that a run on a GPU starts with, before it is measured.
inline Bytes first_host_reservation(const Snapshot& snapshot) {
  return std::min((snapshot.host_budget - snapshot.host_held_by_others) * 0.125, gibibytes(2));
}

struct Resize {
  RunId run{};
  Footprint reserved;
};

/// Raises `run`'s reservation to at least `need`, and as far towards `wanted` as there is room. A run being measured
/// gives up what it has shown no need for. Gives every reservation that changes, or nothing if there is no room.
std::optional<std::vector<Resize>> grow(const Snapshot& snapshot, RunId run, Footprint need, Footprint wanted);

}  // namespace engine::scheduler
