#pragma once

#include <engine_sdk/abi.h>

#include "worker/fit/loop_state.hpp"

namespace engine {

/// Keeps the run's elapsed time, and what plugins see of its position, up to date.
class RunClock {
 public:
  RunClock(LoopState& state, engine_run& run) : state_(state), run_(run) {}

  Clock::time_point tick() {
    const auto now = Clock::now();
    state_.seconds += now - std::exchange(last_tick_, now);
    run_.epoch = state_.epoch;
    run_.step = state_.step;
    run_.batch = state_.batch;
    run_.seconds = state_.seconds.count();
    return now;
  }

  /// The time since the last tick was spent waiting for a device, and is not the run's.
  void skip() { last_tick_ = Clock::now(); }

 private:
  LoopState& state_;
  engine_run& run_;
  Clock::time_point last_tick_ = Clock::now();
};

}  // namespace engine
