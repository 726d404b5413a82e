#pragma once

#include "scheduler/snapshot.hpp"

// What becomes of a run that holds, or needs, more memory than it can be given.
namespace engine::scheduler {

/// A run that is running.
struct Occupant {
  RunId run{};
  std::string device;  ///< its first
  Footprint excess;    ///< over its reservation, which could not grow
  int priority = 0;
  bool is_leaving = false;
  bool can_resume = true;
  bool could_fit = true;  ///< if other runs made way
};

struct Victim {
  RunId run{};
  Footprint excess;
  std::optional<RunId> makes_way_for;  ///< if it is not over itself
};

/// The furthest over on each device and on the host or, if that one cannot resume, a neighbour that can. None where one
/// is leaving already: when it has gone, the rest may fit.
std::vector<Victim> choose_victims(const std::vector<Occupant>& occupants);

/// Of one kind of memory, a device's or the host's.
struct Shortfall {
  Bytes had;
  Bytes needed;                ///< as far as that is known
  std::optional<Bytes> fixed;  ///< by its experiment
  Bytes most;                  ///< that it could ever be given
};

enum class Verdict { try_again, over_fixed_size, cannot_fit };
Verdict verdict_on(const Shortfall& shortfall);

/// What to ask for next. A reservation on this machine can grow later, and a Slurm job's cannot.
Bytes next_request(const Shortfall& shortfall, Bytes last_request, bool can_grow);

/// The most that a run could have on a device by waiting. `on_host` is the same for the host.
Bytes most_by_waiting(const Device& device, Bytes on_host);

}  // namespace engine::scheduler
