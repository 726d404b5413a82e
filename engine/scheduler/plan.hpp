#pragma once

#include <string>
#include <vector>

#include "run/reason.hpp"
#include "scheduler/snapshot.hpp"

namespace engine::scheduler {

struct Placement {
  RunId run{};
  std::vector<size_t> devices;
  Footprint reserved;
  bool measuring = false;
  bool is_absent = false;
};

struct Wait {
  RunId run{};
  Reason reason{};
  std::string message;
};

struct Preemption {
  RunId victim{};
  RunId beneficiary{};
};

struct Plan {
  std::vector<Placement> placements;
  std::vector<Preemption> preemptions;
  std::vector<Wait> waits;
  std::vector<Wait> impossible;  ///< no device that they may use could ever hold them
  std::optional<BackfillReservation> backfill;
  /// Of the first run that waits only for memory, for other people to leave room for.
  std::optional<std::pair<RunId, Wish>> wish;
};

/// Decides what starts now. It does no I/O and reads no clock.
Plan plan(const Snapshot& snapshot);

}  // namespace engine::scheduler
