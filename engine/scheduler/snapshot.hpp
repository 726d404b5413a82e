#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/footprint.hpp"
#include "run/ids.hpp"

// What the scheduler is told. Devices are named by their index in Snapshot::devices.
namespace engine::scheduler {

struct Device {
  std::string name;
  bool is_gpu = false;
  Bytes budget;
  Bytes held_by_others;  ///< the part of the budget that other programs have taken
  int slots = 1;
  int threads = 0;     ///< that its runs may have between them; 0: any number
  std::string closed;  ///< why it takes no new run, if it takes none
};

/// Lower goes first.
struct Rank {
  int priority = 0;
  int64_t submission = 0;
  Bytes size;  ///< within one submission the largest go first, since small ones can fill the gaps afterwards
  RunId id{};

  bool before(const Rank& other) const {
    return std::tie(other.priority, submission, other.size, id) < std::tie(priority, other.submission, size, other.id);
  }
};

/// A process that holds a reservation.
struct Holding {
  Rank rank;
  std::vector<size_t> devices;
  Footprint reserved;
  /// While it is being measured: the part of its reservation that it has shown a need for.
  std::optional<Footprint> measuring;
  int threads = 1;
  bool exclusive = false;
  bool preemptible = true;
  bool leaving = false;  ///< it has been told to go
};

/// One device that a run could use.
struct Option {
  size_t device = 0;
  std::optional<Footprint> need;  ///< nothing until it has been measured on such a device
};

struct Request {
  Rank rank;
  std::vector<Option> options;
  size_t replicas = 1;
  int threads = 1;
  bool exclusive = false;
  Bytes host_while_unmeasured;  ///< on a GPU; 0 leaves it to the scheduler
};

/// The devices kept for the first run that could not start.
struct BackfillReservation {
  RunId run{};
  std::vector<size_t> devices;
};

struct Snapshot {
  std::vector<Device> devices;
  Bytes host_budget;
  Bytes host_held_by_others;
  std::vector<Holding> holdings;
  std::vector<Request> queue;
  std::optional<BackfillReservation> backfill;  ///< from the last plan
};

}  // namespace engine::scheduler
