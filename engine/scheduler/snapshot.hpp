#pragma once

#include <array>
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
  int compute = 0;                 ///< its cores, or 1 on a GPU; 0 leaves it to the slots
  std::string closed;              ///< why it takes no new run, if it takes none
  bool is_unified = false;         ///< a GPU whose memory is the host's
  bool refuses_contexts = false;   ///< it is closed to the runs that have lent it too
  bool is_for_one_person = false;  ///< at a time

  bool is_in_host_memory() const { return !is_gpu || is_unified; }
};

/// What a run is counted as using of each of its devices' compute.
struct Compute {
  double cores = 0;
  double card = 0;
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
  /// While it is being measured: the part of its reservation that it may well need.
  std::optional<Footprint> measuring;
  Compute compute;
  bool exclusive = false;
  bool preemptible = true;
  bool leaving = false;    ///< it has been told to go
  bool is_absent = false;  ///< it has no context on its cards, and counts as a run on the CPU
  /// Unmeasured runs of this kin stay off its cards, until it has shown what they need.
  std::string goes_first_for;
  bool is_foreign = false;     ///< another person's, which counts for its memory alone
  std::optional<Bytes> shown;  ///< while it is being measured: the part that it has shown a need for
};

/// One device that a run could use.
struct Option {
  size_t device = 0;
  std::optional<Footprint> need;  ///< nothing until it has been measured on such a device
  Compute compute;
  bool is_absent = false;  ///< it is expected to make no context
};

struct Request {
  Rank rank;
  std::vector<Option> options;
  size_t replicas = 1;
  bool exclusive = false;
  Bytes host_while_unmeasured;     ///< on a GPU; 0 leaves it to the scheduler
  std::array<std::string, 2> kin;  ///< its script and its sweep, or ""
  bool is_arriving = false;        ///< it runs already, absent from its cards, and now asks for room on them
};

/// The devices kept for the first run that could not start.
struct BackfillReservation {
  RunId run{};
  std::vector<size_t> devices;
};

/// What somebody's next run waits for.
struct Wish {
  std::vector<std::pair<size_t, Bytes>> cards;  ///< that would do, and how much of each
  size_t count = 0;                             ///< of those, at once
  Bytes host;
  bool exclusive = false;
  double since = 0;
};

/// Somebody else who runs the engine on this machine.
struct Person {
  std::string name;
  double weight = 1;
  bool is_us = false;  ///< in another ENGINE_HOME
  Footprint total;     ///< reserved over all the cards, and on the host
  std::vector<Holding> holdings;
  std::vector<Wish> wishes;
};

/// How this machine is shared.
struct Sharing {
  std::vector<Person> people;
  double weight = 1;
  Footprint machine;                                     ///< all that there is, over all the cards and on the host
  Footprint ours_elsewhere;                              ///< in other ENGINE_HOMEs
  Footprint most{Bytes(UINT64_MAX), Bytes(UINT64_MAX)};  ///< for one person
  double waiting_since = 0;
};

struct Snapshot {
  std::vector<Device> devices;
  Bytes host_budget;
  Bytes host_held_by_others;
  int cores = 0;  ///< that runs on GPUs have between them; 0: any number
  std::vector<Holding> holdings;
  std::vector<Request> queue;
  std::optional<BackfillReservation> backfill;  ///< from the last plan
  Sharing sharing;

  /// Where runs that are absent from their cards are counted.
  std::optional<size_t> first_cpu() const {
    const auto found = std::ranges::find(devices, false, &Device::is_gpu);
    return found == devices.end() ? std::nullopt : std::optional(static_cast<size_t>(found - devices.begin()));
  }
};

}  // namespace engine::scheduler
