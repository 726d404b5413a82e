#pragma once

#include <map>
#include <set>

#include "scheduler/ledger.hpp"
#include "scheduler/plan.hpp"

namespace engine::scheduler {

/// What keeps a run off a device. Memory comes last: when devices differ, it is the reason that is given.
enum class Obstacle {
  none,
  closed,
  exclusive,
  slots,
  compute,
  kin,
  reserved,
  measuring,
  allowance,
  host_memory,
  memory
};

/// One pass of plan() over the queue.
class Planner {
 public:
  explicit Planner(const Snapshot& snapshot)
      : snapshot_(snapshot),
        holdings_(snapshot.holdings),
        ledger_(Ledger::of(snapshot, holdings_, [](const Holding&) { return true; })),
        backfilled_(snapshot) {}

  Plan run() &&;

 private:
  void consider(const Request& request);
  /// Each run that starts may put this person behind another who waits.
  void make_way_for_others();
  /// Whoever it is kept for may be waiting for the very host memory that an arriving run holds.
  void give_up_kept_room();
  void wish_for(const Request& request);
  const Device& device_of(const Option& option) const { return snapshot_.devices[option.device]; }
  /// The device whose slots and compute it would take.
  size_t seat_of(const Option& option) const;
  /// An unmeasured run is not started in a sliver, where it would most likely only run out.
  Footprint least_for(const Request& request, const Option& option) const;
  Bytes least_on_host(const Request& request, const Option& option) const;
  bool could_ever_hold(const Request& request, const Option& option) const;
  bool is_within(Footprint allowance, const Request& request, const Option& option) const;
  bool has_compute_for(const Ledger& ledger, const Request& request, const Option& option) const;
  static bool awaits_kin(const Ledger& ledger, const Request& request, const Option& option);
  Obstacle obstacle(const Ledger& ledger, const Request& request, const Option& option) const;
  /// A later run may use a reserved device only if the first waiting run will fit once the earlier ones have ended.
  /// So gaps are filled, and its wait is still bounded.
  bool would_delay_backfiller(const Request& request, const Option& option) const;
  Obstacle obstacle_now(const Request& request, const Option& option) const;
  bool place(const Request& request);
  void backfill(const Request& request, std::vector<size_t> devices);

  // preemption.cpp
  /// A run that has lent its card takes it back from those that came after it.
  static bool outranks(const Request& request, const Holding& holding);
  /// Whom to pause on one device so that `request` fits there; nothing if that cannot be done.
  std::optional<std::vector<Holding*>> victims_on(const Request& request, const Option& option);
  /// Gives the devices that are being cleared. One run is served at a time, so that none is paused in vain.
  std::vector<size_t> preempt_for(const Request& request);

  // explanations.cpp
  std::string over_the_most(const Request& request, const Option& option) const;
  std::optional<std::string> why_impossible(const Request& request) const;
  Wait explain(const Request& request) const;
  /// Whom it waits for, on that card or on the host.
  std::string people_on(std::optional<size_t> card) const;

  const Snapshot& snapshot_;
  std::vector<Holding> holdings_;
  Ledger ledger_;
  const Request* first_waiting_ = nullptr;
  Ledger backfilled_;  ///< the holdings that rank after the first waiting run
  bool clearing_ = false;
  std::set<const Wish*> served_;
  std::map<size_t, std::string> kept_for_;  ///< by card
  std::string host_kept_for_;
  Plan plan_;
};

}  // namespace engine::scheduler
