#pragma once

#include <set>

#include "devices/inventory.hpp"
#include "local/card_health.hpp"
#include "runs/runs.hpp"
#include "scheduler/snapshot.hpp"
#include "sharing/shared_folder.hpp"

namespace engine {

class Reservation;

/// How a card stands, and what other programs hold on it.
struct ExternalUsage {
  Bytes bytes;
  bool present = false;       ///< any process but this supervisor's
  bool has_outsider = false;  ///< one that is no person's run
  bool card_is_silent = false;
  ComputeMode mode = ComputeMode::shared;
  std::optional<double> utilization;
  std::map<std::string, Bytes> by_owner;  ///< as far as that can be seen
};

/// This machine's devices, and who holds what on them.
class DeviceLedger {
 public:
  DeviceLedger(const Runs& runs, Inventory its_inventory) : inventory(std::move(its_inventory)), runs_(runs) {}

  /// For the scheduler, without the queue.
  scheduler::Snapshot snapshot() const;

  /// The devices that a run may use, by index. Throws a UsageError if there are none.
  std::vector<size_t> options_of(const RunSpec& spec, const Resources& resources) const;
  ExternalUsage external_on(const Device& device) const;

  /// Raises a running run's reservation to cover `need`, and towards `wanted`, if there is room.
  bool grow(RunId run, Footprint need, Footprint wanted);

  /// Decides with the other supervisors' entries fresh and their hands still, and then tells them what it has reserved.
  /// `decide` is told false if one of them is in the middle of its own turn.
  void take_turn(const std::function<void(bool is_ours)>& decide);

  /// Tells each script whose cap has changed with the card's unreserved memory.
  void update_caps() const;

  sharing::SharedFolder others;
  std::optional<sharing::Demand> demand;
  CardHealth health;
  Inventory inventory;
  std::set<std::string> disabled;
  std::map<RunId, Reservation*> reservations;  ///< of the runs that are running here

  std::map<unsigned, ExternalUsage> external_on_cards;
  Bytes external_on_host;
  Bytes least_external_on_host{UINT64_MAX};

 private:
  const Runs& runs_;
  std::set<std::string> logged_;
};

}  // namespace engine
