#include <csignal>

#include "supervisor/attempt.hpp"
#include "supervisor/requests.hpp"
#include "supervisor/supervisor.hpp"
#include "supervisor/targets.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

void dismiss(Supervisor& supervisor, const RunPtr& run, const Dismissal& dismissal) {
  const Transition transition = dismissal.kind == Dismissal::Kind::stop ? Transition::stop : Transition::pause;
  if (run->attempt) {
    run->attempt->dismiss(dismissal);
  } else if (after(run->record.state, transition)) {
    supervisor.runs.move(run, transition, dismissal.reason, dismissal.message);
  }
}

void kill(const Run& run) {
  if (run.attempt) run.attempt->kill("It was killed, and will resume from its last checkpoint.");
  const auto& process = run.record.process;
  if (process && !run.attempt && process_birth(process->pid) == process->birth) ::kill(process->pid, SIGKILL);
}

/// The targets' runs, and their sweeps' trials that have not ended.
Task<std::vector<RunPtr>> unended_runs(Supervisor& supervisor, const Targets& targets) {
  std::vector<RunPtr> runs = targets.runs;
  for (const SweepPtr& sweep : targets.sweeps) {
    const auto trials = co_await trials_of(supervisor, sweep->record.id);
    for (const RunRecord& trial : trials) {
      if (trial.state != State::paused) continue;
      if (const RunPtr run = co_await supervisor.runs.load(trial.id)) runs.push_back(run);
    }
  }
  for (const SweepPtr& sweep : targets.sweeps) {
    for (const RunId id : sweep->active_trials) runs.push_back(supervisor.runs.active().at(id));
  }
  co_return runs;
}

Task<json::value> report_when_settled(Request& request, const Targets& targets) {
  while (!targets.are_settled()) {
    if (request.connection->channel.is_gone()) co_return nullptr;
    co_await request.supervisor.changed.wait();
  }
  co_return co_await report(request.supervisor, targets);
}

}  // namespace

Task<json::value> stop(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const Targets targets = co_await find_targets(request, Naming::one_live);
  const std::vector<RunPtr> runs = co_await unended_runs(supervisor, targets);
  for (const SweepPtr& sweep : targets.sweeps) {
    for (const RunPtr& run : runs) {
      if (run->record.sweep == sweep->record.id && !has_ended(run->record.state))
        sweep->record.suspended.push_back(run->record.id);
    }
    if (has_ended(sweep->record.state)) {
      supervisor.sweeps.save(sweep);
    } else {
      supervisor.sweeps.move(sweep, State::stopped, "user", "");
    }
  }
  for (const RunPtr& run : runs) {
    dismiss(supervisor, run, {Dismissal::Kind::stop, "user", ""});
    if (request.flag("force")) kill(*run);
  }
  co_return co_await report_when_settled(request, targets);
}

Task<json::value> pause(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const Targets targets = co_await find_targets(request, Naming::one_live);
  const std::vector<RunPtr> runs = co_await unended_runs(supervisor, targets);
  const auto refuse_if_ended = [](const auto& record) {
    if (has_ended(record.state))
      throw std::runtime_error(fmt("{} is {}, so there is nothing to pause.", label(record.id), label(record.state)));
  };
  for (const SweepPtr& sweep : targets.sweeps) refuse_if_ended(sweep->record);
  for (const RunPtr& run : targets.runs) refuse_if_ended(run->record);
  for (const RunPtr& run : runs) {
    if (run->attempt && !run->spec.abilities.saves) {
      throw std::runtime_error(
          fmt("the model of run {} cannot save its state, so a pause would lose it. `engine stop` ends it.",
              label(run->record.id)));
    }
  }
  for (const SweepPtr& sweep : targets.sweeps) supervisor.sweeps.move(sweep, State::paused, "user", "");
  for (const RunPtr& run : runs) dismiss(supervisor, run, {Dismissal::Kind::pause, "user", ""});
  co_return co_await report_when_settled(request, targets);
}

Task<json::value> early_stop(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const Targets targets = co_await find_targets(request, Naming::one_live);
  for (const RunPtr& run : targets.runs) {
    const RunRecord& record = run->record;
    if (record.state != State::running && record.state != State::completed) {
      throw std::runtime_error(
          fmt("run {} is {}, and only a running one can finish its epoch. {}", label(record.id), label(record.state),
              record.state == State::queued ? "`engine stop` takes it off the queue." : "Resume it first."));
    }
  }
  for (const SweepPtr& sweep : targets.sweeps) {
    if (sweep->record.state == State::running) supervisor.sweeps.close(sweep, "early_stopping");
  }
  for (const RunPtr& run : targets.runs) {
    if (is_active(run->record.state)) Attempt::finish_early(supervisor, run, "");
  }
  co_return co_await report_when_settled(request, targets);
}

Task<json::value> wait(Request& request) {
  const Targets targets = co_await find_targets(request, Naming::newest);
  co_return co_await report_when_settled(request, targets);
}

Task<> pause_everything(Supervisor& supervisor, std::string reason, std::string message) {
  supervisor.shutting_down = true;
  for (const auto& [id, sweep] : supervisor.sweeps.loaded()) {
    if (sweep->record.state == State::running) supervisor.sweeps.move(sweep, State::paused, reason, message);
  }
  while (!supervisor.is_idle()) {
    // Again each time round: one that was already leaving may have gone back to the queue.
    for (const auto& [id, run] : std::map(supervisor.runs.active()))
      dismiss(supervisor, run, {Dismissal::Kind::pause, reason, message});
    if (!supervisor.is_idle()) co_await supervisor.changed.wait();
  }
}

Task<json::value> shut_down(Request& request) {
  Targets paused;
  for (const auto& [id, run] : request.supervisor.runs.active()) paused.runs.push_back(run);
  co_await pause_everything(request.supervisor, "shutdown",
                            "The supervisor was shut down. `engine resume --all` continues this.");
  request.then_close = true;
  co_return co_await report(request.supervisor, paused);
}

}  // namespace engine
