#pragma once

#include "protocol/worker_messages.hpp"
#include "scheduler/plan.hpp"
#include "supervisor/ending.hpp"
#include "supervisor/memory_watch.hpp"

namespace engine {

/// The memory of one attempt: measured in its first steps, grown on request, and remembered for the next run.
class Reservation {
 public:
  using Send = std::function<void(const wire::ToWorker&)>;

  Reservation(Supervisor& supervisor, RunPtr run, const scheduler::Placement& placement, Send send);

  /// What the worker may hold on each device.
  Bytes limit() const { return memory().reserved.device - context_; }
  void resize(Footprint reserved);
  void describe_in(scheduler::Holding& holding) const;
  /// What it holds on each card, by its own account. Nothing until it has been measured.
  std::optional<Bytes> held_on_card() const;

  void on_started();
  void on_progress(const wire::Progress& progress);
  /// Whether a fresh sample should come before refusing that much: the context that it assumed may be too large.
  bool should_look_before_growing(Bytes bytes) { return on_gpu() && !measured_ && !cover({bytes + context_, {}}); }
  void on_grow(Bytes bytes, const Sample& sample);
  /// On a GPU, `sample` was taken while the worker stood still.
  void on_measured(const wire::Measured& measured, const Sample& sample);
  /// Grows to cover what was seen. Gives how far over it still is.
  Footprint observe(const Sample& sample);
  void note_eviction(Footprint excess) { evicted_for_host_ = excess.device.is_zero(); }

  /// The attempt is over. Only a healthy one's peak corrects the record.
  void close(bool healthy);

  /// The verdict on a run that ran out, or was evicted if there is no `shortage`. Notes what to ask for next.
  Ending after_running_out(const std::optional<wire::Shortage>& shortage);

  bool was_measured() const { return remembered_.has_value(); }
  bool on_gpu() const { return device_.is_gpu(); }

 private:
  MemoryRecord& memory() const { return run_->record.memory; }
  bool cover(Footprint need);
  void settle_at(Footprint peak);
  void note_peak(Footprint seen);

  Supervisor& supervisor_;
  RunPtr run_;
  Device device_;  ///< the first of its devices
  Send send_;
  Alarm deadline_;
  bool measuring_;
  bool measured_ = false;
  bool unreadable_ = false;
  Bytes context_;
  Bytes held_;
  std::optional<Footprint> remembered_;
  Footprint peak_;  ///< in this attempt
  bool evicted_for_host_ = false;
  int unannounced_growths_ = 0;
};

}  // namespace engine
