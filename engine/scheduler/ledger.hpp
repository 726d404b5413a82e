#pragma once

#include <climits>
#include <vector>

#include "scheduler/snapshot.hpp"

namespace engine::scheduler {

/// The sum of some holdings, on each device and on the host.
class Ledger {
 public:
  struct Load {
    Bytes reserved;
    int runs = 0;
    int absent = 0;
    int lent_at_priority = INT_MIN;  ///< by a run that may yet want it back
    Compute compute;
    std::vector<std::string> kept_from;  ///< kin
    bool exclusive = false;
    bool measuring = false;
  };

  /// Starts empty.
  explicit Ledger(const Snapshot& snapshot) : snapshot_(&snapshot), loads_(snapshot.devices.size()) {}

  template <class Predicate>
  static Ledger of(const Snapshot& snapshot, const std::vector<Holding>& holdings, Predicate counts) {
    Ledger ledger(snapshot);
    for (const Holding& holding : holdings) {
      if (counts(holding)) ledger.add(holding);
    }
    return ledger;
  }

  void add(const Holding& holding) {
    host_reserved_ += holding.reserved.host;
    for (const size_t device : holding.devices) {
      Load& load = loads_[device];
      if (!holding.goes_first_for.empty()) load.kept_from.push_back(holding.goes_first_for);
      if (holding.is_absent) {
        load.absent += 1;
        if (!holding.goes_first_for.empty())
          load.lent_at_priority = std::max(load.lent_at_priority, holding.rank.priority);
        continue;
      }
      load.reserved += holding.reserved.device;
      load.runs += 1;
      load.compute.cores += holding.compute.cores;
      load.compute.card += holding.compute.card;
      load.exclusive = load.exclusive || holding.exclusive;
      load.measuring = load.measuring || holding.measuring.has_value();
      if (snapshot_->devices[device].is_gpu) cores_feeding_cards_ += holding.compute.cores;
      if (snapshot_->devices[device].is_in_host_memory()) host_reserved_ += holding.reserved.device;
    }
    if (const auto cpu = holding.is_absent ? snapshot_->first_cpu() : std::nullopt) {
      loads_[*cpu].runs += 1;
      loads_[*cpu].compute.cores += holding.compute.cores;
    }
  }

  double cores_feeding_cards() const { return cores_feeding_cards_; }
  const Load& load(size_t device) const { return loads_[device]; }

  Bytes free_on_host() const { return snapshot_->host_budget - snapshot_->host_held_by_others - host_reserved_; }

  /// A device whose memory is the host's has no more free than the host has.
  Bytes free_on(size_t index) const {
    const Device& device = snapshot_->devices[index];
    const Bytes free = device.budget - device.held_by_others - loads_[index].reserved;
    return device.is_in_host_memory() ? std::min(free, free_on_host()) : free;
  }

 private:
  const Snapshot* snapshot_;
  std::vector<Load> loads_;
  Bytes host_reserved_;
  double cores_feeding_cards_ = 0;
};

}  // namespace engine::scheduler
