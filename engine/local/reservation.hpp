#pragma once

#include "local/run_monitor.hpp"
#include "runs/footprints.hpp"
#include "runs/lease.hpp"
#include "runs/spec.hpp"
#include "scheduler/plan.hpp"

namespace engine {

/// The memory and compute of one attempt: measured in its first steps, grown on request, and remembered for the next
/// run.
class Reservation final : public ResourceLease {
 public:
  struct Means {
    Loop& loop;
    const Config& config;
    Runs& runs;
    Footprints& footprints;
    DeviceLedger& ledger;
    RunMonitor& monitor;
    MachineMonitor& machine;
    Launcher& launcher;
    PluginCopies plugins;
  };
  Reservation(const Means& means, RunPtr run, const scheduler::Placement& placement);
  /// The one that the run's record tells of.
  Reservation(const Means& means, RunPtr run, const std::vector<size_t>& devices);

  std::vector<std::string> devices() const override;
  std::string description() const override;
  std::shared_ptr<Worker> launch(wire::Job job, WorkerEvents events) override;
  std::shared_ptr<Worker> adopt(WorkerEvents events) override;
  void on_started(int pid) override;
  Task<> await_room() override;
  void on(const wire::Rejoined& rejoined) override;
  void on(const wire::CardUse& use) override;
  void on(const wire::Progress& progress) override;
  void on(const wire::Measured& measured) override;
  void on(const wire::Grow& grow) override;
  void note_eviction(Footprint excess) override {
    evicted_for_host_ = excess.device.is_zero();
    reserved_at_eviction_ = memory().reserved;
  }
  void close(bool healthy) override;
  Task<> look_again() override { return means_.monitor.sample_all(); }
  AttemptOutcome after_failing(AttemptOutcome outcome) override;
  AttemptOutcome after_running_out(const std::optional<wire::Shortage>& shortage) override;

  void resize(Footprint reserved);
  void describe_in(scheduler::Holding& holding) const;
  /// What other people are told of it.
  sharing::Claim claim() const;
  /// What it holds on each card, by its own account. Nothing until it has been measured.
  std::optional<Bytes> held_on_card() const;
  /// Grows to cover what was seen. Gives how far over it still is.
  Footprint observe(const Sample& sample);

  /// Null unless it is training on a card.
  scheduler::Pace* pace_on_card();
  double cores_in_use() const { return compute_.cores_in_use(); }

  /// It is a script on a GPU, which has shown no context yet.
  bool awaits_context() const { return on_gpu() && !script_.empty() && !measurement_.has_context; }
  /// It has left its cards to others, and now waits to have room on them.
  bool is_arriving() const { return measurement_.is_absent && is_asking_; }
  void arrive(const scheduler::Placement& placement);

  bool can_be_capped() const {
    return measurement_.asks_first && !measurement_.is_absent && run_->spec.abilities.saves;
  }
  /// `unreserved` is nothing if it has its cards to itself.
  void update_cap(std::optional<Bytes> unreserved);

  Footprint last_seen() const { return last_seen_; }
  /// Whether it could have that much more, if other runs made way.
  bool could_be_given(Footprint excess) const;

 private:
  bool is_alone() const;
  Seconds age() const { return means_.loop.now() - began_; }
  /// Whether its allocator says what it holds.
  bool is_counted() const { return run_->spec.abilities.counts_memory || !held_.is_zero(); }
  /// Nothing tells when such a script has met its peak, and it could not be moved if it grew.
  bool is_known_only_at_its_end() const;
  void send_limit(bool is_answer = false) const;
  /// What the worker may hold on each device.
  Bytes limit() const { return memory().reserved.device - measurement_.context; }
  bool on_gpu() const { return device_.is_gpu(); }

  Task<> with_fresh_sample(std::shared_ptr<Attempt> attempt, std::function<void(const Sample&)> then);
  /// On a GPU, `sample` was taken while the worker stood still.
  void on_measured(const wire::Measured& measured, const Sample& sample);
  MemoryRecord& memory() const { return run_->record.memory; }
  bool cover(Footprint need);
  /// Evicts it, and gives false, if it cannot have a little more than its peak.
  bool insist_on_headroom();
  void limit_measuring();
  void settle_at(Footprint peak);
  void note_peak(Footprint seen);
  void note_compute(const Sample& sample);
  KnownFootprint known(bool is_whole) const;

  // reservation_card.cpp
  void watch_for_context(const Sample& sample);
  void note_missed_card();
  Task<> grant_card(std::shared_ptr<Attempt> attempt);
  void leave_card();
  void take_card_unasked(Bytes seen);
  std::string kin_to_hold_back() const;
  bool is_lowering_cap() const;

  // reservation_end.cpp
  bool is_leaking() const;
  std::string start_key() const;

  const Means& means_;
  RunPtr run_;
  std::vector<Device> devices_;
  Device device_;  ///< the first
  Alarm deadline_;
  Measurement& measurement_;
  bool is_choosing_;  ///< its micro-batch
  std::string script_;
  Clock::time_point began_;
  double claimed_at_;
  ComputeMeter compute_;
  Clock::time_point compute_shared_at_;

  bool is_asking_ = false;
  bool came_unasked_ = false;
  bool awaits_grant_ = false;
  Bytes cap_;
  Bytes cap_in_force_;
  std::optional<int64_t> first_step_;
  bool has_stepped_ = false;

  Bytes held_;
  std::optional<Footprint> remembered_;
  Footprint peak_;  ///< in this attempt
  Footprint with_headroom_;
  bool evicted_for_host_ = false;
  bool was_adopted_ = false;
  int unannounced_growths_ = 0;
  Footprint level_;  ///< its peak, when that last rose by more than a trifle
  Seconds rose_at_{};
  int neighbours_told_ = 0;
  std::optional<Clock::time_point> shared_at_;     ///< when it last had a neighbour
  std::optional<Footprint> reserved_at_eviction_;  ///< it may be given more while it leaves
  Footprint last_seen_;
  Bytes most_by_driver_;
  Bytes most_external_;  ///< that other programs have held on its card
};

}  // namespace engine
