#pragma once

#include <boost/describe/enum.hpp>
#include <boost/describe/enum_to_string.hpp>
#include <string>

namespace engine {

/// Why a run or a sweep is in its state. Each is stored and shown by its name.
enum class Reason {
  user,
  shutdown,
  interrupted,
  finished,
  early_stopping,
  time_limit,
  pruned,
  preempted,
  retrying,
  evicted,
  crashed,
  error,
  nan,
  invalid,
  out_of_memory,
  no_device,
  refused,
  cancelled,
  node_lost,
  waiting_for_slot,
  waiting_for_compute,
  waiting_for_memory,
  waiting_for_device,
  waiting_for_worker,
  waiting_for_slurm,
  waiting_for_measurement,
  waiting_for_runs,
  sweep_ended,
  failures,
  no_score,
  unused_parameter,
  input_changed,
  not_isolated,
  target_reached,
  epoch_limit,
  space_exhausted

};
BOOST_DESCRIBE_ENUM(Reason, user, shutdown, interrupted, finished, early_stopping, time_limit, pruned, preempted,
                    retrying, evicted, crashed, error, nan, invalid, out_of_memory, no_device, refused, cancelled,
                    node_lost, waiting_for_slot, waiting_for_compute, waiting_for_memory, waiting_for_device,
                    waiting_for_worker, waiting_for_slurm, waiting_for_measurement, waiting_for_runs, sweep_ended,
                    failures, no_score, unused_parameter, input_changed, not_isolated, target_reached, epoch_limit,
                    space_exhausted)

/// One of those, a word that a callback has given, or none.
class AnyReason {
 public:
  AnyReason() = default;
  AnyReason(Reason reason) : word_(boost::describe::enum_to_string(reason, "")) {}
  explicit AnyReason(std::string word) : word_(std::move(word)) {}

  const std::string& word() const { return word_; }
  bool empty() const { return word_.empty(); }
  bool operator==(const AnyReason&) const = default;

 private:
  std::string word_;
};

/// A sweep's trial that fails for one of these is a point that cannot be run, not a fault.
inline bool is_infeasible(const AnyReason& reason) {
  return reason == Reason::invalid || reason == Reason::out_of_memory;
}
/// Nor is divergence a fault: a range of learning rates that is wide enough has some.
inline bool is_the_points_fault(const AnyReason& reason) { return is_infeasible(reason) || reason == Reason::nan; }

}  // namespace engine
