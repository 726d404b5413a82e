#pragma once

#include "scheduler/snapshot.hpp"

// What becomes of a run that holds, or needs, more memory than it can be given.
namespace engine::scheduler {

/// A run that is over its reservation, and could not grow.
struct Overrun {
  RunId run{};
  std::string device;  ///< its first
  Footprint excess;
  bool is_leaving = false;
};

/// The worst on each device and on the host, unless one is leaving there already: when it has gone, the rest may fit.
std::vector<Overrun> choose_victims(const std::vector<Overrun>& overruns);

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
