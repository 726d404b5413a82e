#pragma once

#include "run/scorer.hpp"
#include "worker/abi/chain.hpp"
#include "worker/abi/model.hpp"
#include "worker/fit/run_clock.hpp"
#include "worker/fit/step_log.hpp"

namespace engine {

/// Gathers the metrics since the last report, adds them to the history, scores them and sends them.
class ReportRecorder {
 public:
  ReportRecorder(const wire::Job& job, SupervisorChannel& channel, Host& host, Model& model, Chain& chain,
                 RunClock& clock, StepLog& steps, LoopState& state)
      : is_judged_(job.is_judged),
        channel_(channel),
        host_(host),
        model_(model),
        chain_(chain),
        clock_(clock),
        steps_(steps),
        state_(state),
        scorer_(member(host.experiment(), "fit"), model.directions()) {}

  /// Scores the history that a checkpoint has brought.
  void restore() {
    for (const EpochRecord& record : state_.history) scorer_.add(record);
  }

  void mark_stale() { metrics_are_stale_ = true; }
  /// The model is asked only when they are wanted, since on a GPU that waits for the step.
  json::object& metrics();
  /// With the learning rates.
  void read_training_metrics();

  /// A report that is the best so far is scored only if `keep_best` succeeds.
  void record(int64_t epoch, int64_t step, const std::function<bool()>& keep_best);
  void send(bool is_last);
  /// A script's final figures, which are scored too.
  json::object summarize();

  const Score& score() const { return scorer_.score(); }
  bool last_has_monitor() const { return state_.history.back().metrics.contains(score().monitor); }

 private:
  bool is_judged_;
  SupervisorChannel& channel_;
  Host& host_;
  Model& model_;
  Chain& chain_;
  RunClock& clock_;
  StepLog& steps_;
  LoopState& state_;
  Scorer scorer_;
  bool metrics_are_stale_ = false;
  int64_t last_logged_ = 0;  ///< a report's number
};

}  // namespace engine
