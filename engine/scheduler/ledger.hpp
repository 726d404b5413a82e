#pragma once

#include <vector>

#include "scheduler/snapshot.hpp"

namespace engine::scheduler {

/// The sum of some holdings, on each device and on the host.
class Ledger {
 public:
  struct Load {
    Bytes reserved;
    int runs = 0;
    int threads = 0;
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
    for (const size_t device : holding.devices) {
      Load& load = loads_[device];
      load.reserved += holding.reserved.device;
      load.runs += 1;
      load.threads += holding.threads;
      load.exclusive = load.exclusive || holding.exclusive;
      load.measuring = load.measuring || holding.measuring.has_value();
      if (!snapshot_->devices[device].is_gpu) host_reserved_ += holding.reserved.device;
    }
    host_reserved_ += holding.reserved.host;
  }

  const Load& load(size_t device) const { return loads_[device]; }

  Bytes free_on_host() const { return snapshot_->host_budget - snapshot_->host_held_by_others - host_reserved_; }

  /// A CPU device's memory is the host's too, so it has no more free than the host has.
  Bytes free_on(size_t index) const {
    const Device& device = snapshot_->devices[index];
    const Bytes free = device.budget - device.held_by_others - loads_[index].reserved;
    return device.is_gpu ? free : std::min(free, free_on_host());
  }

 private:
  const Snapshot* snapshot_;
  std::vector<Load> loads_;
  Bytes host_reserved_;
};

}  // namespace engine::scheduler
