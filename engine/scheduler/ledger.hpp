#pragma once

#include <climits>
#include <vector>

#include "scheduler/snapshot.hpp"

namespace engine::scheduler {

/// What it has reserved over all the cards, and on the host.
inline Footprint total_of(const Snapshot& snapshot, const Holding& holding) {
  Footprint total{{}, holding.reserved.host};
  for (const size_t device : holding.devices) {
    if (snapshot.devices[device].is_gpu) total.device += holding.reserved.device;
    if (snapshot.devices[device].is_in_host_memory()) total.host += holding.reserved.device;
  }
  return total;
}

/// The sum of some holdings, on each device and on the host.
class Ledger {
 public:
  struct Load {
    Bytes reserved;
    int runs = 0;
    int absent = 0;
    int foreign = 0;
    int lent_at_priority = INT_MIN;  ///< by a run that may yet want it back
    Compute compute;
    std::vector<std::string> kept_from;  ///< kin
    bool exclusive = false;
    bool measuring = false;
  };

  /// Starts empty.
  explicit Ledger(const Snapshot& snapshot) : snapshot_(&snapshot), loads_(snapshot.devices.size()) {}

  /// With other people's too.
  template <class Predicate>
  static Ledger of(const Snapshot& snapshot, const std::vector<Holding>& holdings, Predicate counts) {
    Ledger ledger(snapshot);
    for (const Person& person : snapshot.sharing.people) {
      for (const Holding& holding : person.holdings) ledger.add(holding);
    }
    for (const Holding& holding : holdings) {
      if (counts(holding)) ledger.add(holding);
    }
    return ledger;
  }

  void add(const Holding& holding) {
    const Footprint total = total_of(*snapshot_, holding);
    host_reserved_ += total.host;
    if (!holding.is_foreign) own_ = {own_.device + total.device, own_.host + total.host};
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
      load.exclusive = load.exclusive || holding.exclusive;
      (holding.is_foreign ? load.foreign : load.runs) += 1;
      load.compute.cores += holding.compute.cores;
      load.compute.card += holding.compute.card;
      load.measuring = load.measuring || holding.measuring.has_value();
      if (snapshot_->devices[device].is_gpu) cores_feeding_cards_ += holding.compute.cores;
    }
    if (const auto cpu = holding.is_absent ? snapshot_->first_cpu() : std::nullopt) {
      loads_[*cpu].runs += 1;
      loads_[*cpu].compute.cores += holding.compute.cores;
    }
  }

  double cores_feeding_cards() const { return cores_feeding_cards_; }
  const Load& load(size_t device) const { return loads_[device]; }

  /// This supervisor's, over all the cards and on the host.
  Footprint own() const { return own_; }
  /// What this person may yet reserve, by the most that is allowed to one.
  Footprint allowance() const {
    const Sharing& sharing = snapshot_->sharing;
    return {sharing.most.device - sharing.ours_elsewhere.device - own_.device,
            sharing.most.host - sharing.ours_elsewhere.host - own_.host};
  }

  Bytes unreserved_on_host() const { return snapshot_->host_budget - snapshot_->host_held_by_others - host_reserved_; }
  Bytes free_on_host() const { return std::min(unreserved_on_host(), allowance().host); }

  /// A device whose memory is the host's has no more than the host has.
  Bytes unreserved_on(size_t index) const {
    const Device& device = snapshot_->devices[index];
    const Bytes free = device.budget - device.held_by_others - loads_[index].reserved;
    return device.is_in_host_memory() ? std::min(free, unreserved_on_host()) : free;
  }

  /// For a run that takes as much on each of that many devices.
  Bytes free_on(size_t index, size_t devices = 1) const {
    const Device& device = snapshot_->devices[index];
    Bytes allowed = device.is_gpu ? allowance().device : allowance().host;
    if (device.is_unified) allowed = std::min(allowed, allowance().host);
    return std::min(unreserved_on(index), Bytes(allowed.count() / devices));
  }

 private:
  const Snapshot* snapshot_;
  std::vector<Load> loads_;
  Bytes host_reserved_;
  Footprint own_;
  double cores_feeding_cards_ = 0;
};

}  // namespace engine::scheduler
