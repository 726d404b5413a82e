#pragma once

#include "worker/abi/chain.hpp"
#include "worker/fit/loop_state.hpp"

namespace engine {

/// The run's metrics by step, which go to the callbacks at once and to the supervisor in batches.
class StepLog {
 public:
  StepLog(SupervisorChannel& channel, const Host& host, Chain& chain, LoopState& state);

  /// Whether a plugin's running metrics are to be taken at this step. On a GPU, that waits for the step.
  bool is_due() const;
  void add(StepRecord row);
  /// What a script has logged itself. A report's mean of the same name would be a second curve in the first.
  void add_logged(StepRecord row);
  void add_reported(int64_t step, json::object metrics);
  void flush();

 private:
  SupervisorChannel& channel_;
  Chain& chain_;
  LoopState& state_;
  int64_t every_ = 0;
  std::vector<StepRecord> unsent_;
};

}  // namespace engine
