#pragma once

#include "runs/dispatcher.hpp"
#include "sweeps/lookup.hpp"

namespace engine {

/// Every way of ending runs and sweeps by hand. Each asks, and does not wait for the workers to leave.
class Stopping {
 public:
  Stopping(Runs& runs, Sweeps& sweeps, Dispatcher& dispatcher)
      : runs_(runs), sweeps_(sweeps), dispatcher_(dispatcher) {}

  Task<> stop(Targets targets, bool kills);
  Task<> pause(Targets targets);
  void early_stop(const Targets& targets);

  /// Those that are running, and would lose their work.
  std::vector<RunPtr> runs_that_cannot_resume() const;
  /// Pauses every other run, and every sweep. Gives those runs.
  Targets pause_what_can_resume(Reason reason, const std::string& message);
  /// This one does wait, and nothing starts afterwards.
  Task<> pause_everything(Reason reason, std::string message);
  bool is_idle() const { return runs_.active().empty() && !sweeps_.any_running(); }

 private:
  Task<std::vector<RunPtr>> unended_runs(const Targets& targets);

  Runs& runs_;
  Sweeps& sweeps_;
  Dispatcher& dispatcher_;
};

}  // namespace engine
