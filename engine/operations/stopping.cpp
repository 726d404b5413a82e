#include "operations/stopping.hpp"

#include "runs/attempt.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

bool would_lose_work(const Run& run) {
  return run.attempt && !run.attempt->is_leaving() && !run.spec.abilities.saves && !run.spec.is_probe;
}

void ask_to_stop(Runs& runs, const RunPtr& run, const StopCause& stop_cause) {
  const Transition transition = stop_cause.kind == StopCause::Kind::stop ? Transition::stop : Transition::pause;
  if (run->attempt) {
    run->attempt->ask_to_stop(stop_cause);
  } else if (after(run->record.state, transition)) {
    runs.move(run, transition, stop_cause.reason, stop_cause.message);
  }
}

}  // namespace

/// The targets' runs, and their sweeps' trials that have not ended.
Task<std::vector<RunPtr>> Stopping::unended_runs(const Targets& targets) {
  std::vector<RunPtr> runs = targets.runs;
  for (const SweepPtr& sweep : targets.sweeps) {
    const auto trials = co_await sweeps_.trials_of(sweep->record.id);
    for (const RunRecord& trial : trials) {
      if (trial.state != State::paused) continue;
      if (const RunPtr run = co_await runs_.load(trial.id)) runs.push_back(run);
    }
  }
  for (const SweepPtr& sweep : targets.sweeps) {
    for (const RunId id : sweep->active_trials) runs.push_back(runs_.active().at(id));
  }
  co_return runs;
}

Task<> Stopping::stop(Targets targets, bool kills) {
  const std::vector<RunPtr> runs = co_await unended_runs(targets);
  const auto together = runs_.one_commit();
  for (const SweepPtr& sweep : targets.sweeps) {
    for (const RunPtr& run : runs) {
      if (run->record.sweep == sweep->record.id && !has_ended(run->record.state))
        sweep->record.suspended.push_back(run->record.id);
    }
    if (has_ended(sweep->record.state)) {
      sweeps_.save(sweep);
    } else {
      sweeps_.move(sweep, State::stopped, Reason::user, "");
    }
  }
  // A pruned trial that waits to be promoted has not ended for good until now.
  for (const RunPtr& run : targets.runs) {
    if (!run->removed && std::exchange(run->record.trial.is_set_aside, false)) runs_.save(run);
  }
  for (const RunPtr& run : runs) {
    ask_to_stop(runs_, run, {StopCause::Kind::stop, Reason::user, ""});
    if (kills && run->attempt) run->attempt->kill("It was killed, and will resume from its last checkpoint.");
  }
}

Task<> Stopping::pause(Targets targets) {
  const std::vector<RunPtr> runs = co_await unended_runs(targets);
  const auto together = runs_.one_commit();
  const auto refuse_if_ended = [](const auto& record) {
    if (has_ended(record.state))
      throw std::runtime_error(fmt("{} is {}, so there is nothing to pause.", label(record.id), label(record.state)));
  };
  for (const SweepPtr& sweep : targets.sweeps) refuse_if_ended(sweep->record);
  for (const RunPtr& run : targets.runs) refuse_if_ended(run->record);
  for (const RunPtr& run : runs) {
    const SweepPtr sweep = run->record.sweep ? sweeps_.find(*run->record.sweep) : nullptr;
    const bool has_nothing_to_lose = sweep && sweep->has_resumable_trials && run->record.step == 0;
    if (run->attempt && !run->spec.abilities.saves && !has_nothing_to_lose) {
      throw std::runtime_error(
          fmt("the model of run {} cannot save its state{}, so a pause would lose it. `engine stop` ends it.",
              label(run->record.id),
              run->spec.submitter.code && run->record.step == 0 ? ", or has not begun to train" : ""));
    }
  }
  for (const SweepPtr& sweep : targets.sweeps) sweeps_.move(sweep, State::paused, Reason::user, "");
  for (const RunPtr& run : runs) ask_to_stop(runs_, run, {StopCause::Kind::pause, Reason::user, ""});
}

void Stopping::early_stop(const Targets& targets) {
  for (const RunPtr& run : targets.runs) {
    const RunRecord& record = run->record;
    if (record.state != State::running && record.state != State::completed) {
      throw std::runtime_error(
          fmt("run {} is {}, and only a running one can finish its epoch. {}", label(record.id), label(record.state),
              record.state == State::queued ? "`engine stop` takes it off the queue." : "Resume it first."));
    }
  }
  for (const SweepPtr& sweep : targets.sweeps) {
    if (sweep->record.state == State::running) sweeps_.close(sweep, Reason::early_stopping);
  }
  for (const RunPtr& run : targets.runs) {
    if (is_active(run->record.state)) Attempt::finish_early(runs_, run, "");
  }
}

std::vector<RunPtr> Stopping::runs_that_cannot_resume() const {
  std::vector<RunPtr> runs;
  for (const auto& [id, run] : runs_.active()) {
    if (would_lose_work(*run)) runs.push_back(run);
  }
  return runs;
}

Targets Stopping::pause_what_can_resume(Reason reason, const std::string& message) {
  const auto together = runs_.one_commit();
  for (const auto& [id, sweep] : sweeps_.loaded()) {
    if (sweep->record.state == State::running) sweeps_.move(sweep, State::paused, reason, message);
  }
  Targets paused;
  for (const auto& [id, run] : std::map(runs_.active())) {
    if (would_lose_work(*run)) continue;
    paused.runs.push_back(run);
    ask_to_stop(runs_, run, {StopCause::Kind::pause, reason, message});
  }
  return paused;
}

Task<> Stopping::pause_everything(Reason reason, std::string message) {
  dispatcher_.is_closed = true;
  while (!is_idle()) {
    for (const RunPtr& run : runs_that_cannot_resume())
      ask_to_stop(
          runs_, run,
          {StopCause::Kind::pause, reason, "It cannot resume: `engine resume` starts it again from the beginning."});
    // Again each time round: one that was already leaving may have gone back to the queue.
    pause_what_can_resume(reason, message);
    if (!is_idle()) co_await runs_.changed.wait();
  }
}

}  // namespace engine
