#pragma once

#include "worker/supervisor_channel.hpp"

namespace engine {

/// Counts an attempt's steps, and averages their time.
class StepTimer {
 public:
  /// The first steps are slow, and show the memory footprint.
  static constexpr int64_t warmup_steps = 3;

  explicit StepTimer(SupervisorChannel& channel) : channel_(channel) {}

  void add(Seconds taken) {
    average_ += (steps_++ < warmup_steps ? 1 : 0.1) * (taken - average_);
    channel_.set_step_time(average_);
  }

  int64_t steps() const { return steps_; }
  Seconds average() const { return average_; }

 private:
  SupervisorChannel& channel_;
  int64_t steps_ = 0;
  Seconds average_{};
};

}  // namespace engine
