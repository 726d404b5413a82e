#include "simulation/rules.hpp"

#include "text/format.hpp"

namespace engine::simulation {
namespace {

[[noreturn]] void broken(std::string message) { throw BrokenRule{std::move(message)}; }

template <class Record>
std::string account_of(const Record& record) {
  return fmt("{} is {} ({}: {})", label(record.id), label(record.state), record.reason.word(), record.message);
}

struct Load {
  Bytes promised;
  int workers = 0;
};

/// By what the workers have been told, which the supervisor's own books cannot hide.
Load load_on(const Machine& machine, size_t card) {
  Load load;
  for (const auto& [pid, worker] : machine.workers) {
    // One whose supervisor died before giving it its job only leaves.
    if (worker->card != card || !worker->may_train()) continue;
    load.promised += worker->promised;
    ++load.workers;
  }
  return load;
}

void check_run(World& world, const RunRecord& run) {
  const auto found = world.machine.folders.find(run.token);
  if (found == world.machine.folders.end()) broken(fmt("lost: the folder of run {}", label(run.id)));
  const Folder& folder = found->second;
  const RunSpec spec = world.database.spec(run.id);
  if (folder.was_preempted && !spec.abilities.saves)
    broken(fmt("lost: run {} cannot save, and was pre-empted", label(run.id)));
  const auto events = std::ranges::count(world.database.events(run.id), "simulated", &RunEvent::kind);
  if (events != folder.events)
    broken(fmt("lost or doubled: run {} has {} of its {} events", label(run.id), events, folder.events));
  const bool is_cut_short = run.sweep && world.sweeps_cut_short.contains(*run.sweep);
  bool has_cause = false;
  if (run.state == State::completed || run.state == State::pruned) {
    const bool never_ran = run.state == State::pruned && run.attempts == 0;
    has_cause = never_ran || folder.is_finished || run.trial.is_set_aside ||
                (run.state == State::pruned && folder.may_be_stopped);
    if (run.reason == Reason::finished &&
        (run.epoch != run.epochs || std::ssize(world.database.epochs(run.id)) != run.epochs))
      broken(fmt("lost: epochs of run {}", label(run.id)));
  } else if (run.state == State::stopped) {
    has_cause = folder.may_be_stopped || is_cut_short;
  } else if (run.state == State::failed && run.reason == Reason::crashed) {
    // One that crashes on its way out is not tried again.
    has_cause = folder.crashes > (world.has_told_runs_to_leave ? 0 : resources_of(spec.experiment).retries);
  } else if (run.state == State::failed) {
    has_cause = run.reason == Reason::out_of_memory && world.machine.too_large.contains(model_of(spec.experiment));
  }
  if (!has_cause) broken("lost: for no cause, run " + account_of(run));
}

void check_sweep(World& world, SweepId id) {
  const auto sweep = world.database.sweep(id);
  if (!sweep) broken(fmt("lost: sweep {}", label(id)));
  std::set<std::string> points;
  for (const RunRecord& trial : world.database.trials(id)) {
    if (!points.insert(dump_json(trial.params)).second) broken(fmt("doubled: a point of sweep {}", label(id)));
  }
  if (!has_ended(sweep->state)) broken("waiting: sweep " + account_of(*sweep));
  const bool is_whole = std::ssize(points) == sweep->points_planned;
  if (!is_whole && !world.sweeps_cut_short.contains(id)) broken("lost: a point, where sweep " + account_of(*sweep));
}

}  // namespace

void check_reservations(const World& world) {
  for (size_t card = 0; card < world.machine.outside.size(); ++card) {
    const Load load = load_on(world.machine, card);
    if (load.promised > Machine::card_budget || load.workers > Machine::slots)
      broken(fmt("overcommitted: card {} has {} promised to {} workers", card, human(load.promised), load.workers));
  }
}

void check_launch(World& world, const SimulatedWorker& worker) {
  const std::string run = label(worker.job.run);
  const Machine& machine = world.machine;
  for (const auto& [pid, other] : machine.workers) {
    if (other->may_train() && other->job.token == worker.job.token) broken(fmt("doubled: run {} has two workers", run));
  }
  const auto stored = world.database.run(worker.job.run);
  const int64_t reopenings = world.life->supervisor.runs.active().at(worker.job.run)->record.trial.reopenings;
  if (stored && stored->state == State::completed && stored->trial.reopenings == reopenings)
    broken(fmt("doubled: run {} had completed", run));
  if (!machine.folders.contains(worker.job.token)) broken(fmt("doubled: run {} had been removed", run));
  if (machine.folders.at(worker.job.token).is_held) broken(fmt("doubled: run {} started though it was stopped", run));

  const size_t card = worker.card.value_or(0);
  const OutsideProgram& outside = machine.outside[card];
  const bool is_noticed = world.timeline.now() - outside.since > OutsideProgram::noticed_after;
  if (is_noticed && outside.held + load_on(machine, card).promised + worker.promised > Machine::card_total)
    broken(fmt("overcommitted: run {} was given what another program holds", run));
}

void check_beginning(World& world, const SimulatedWorker& worker) {
  const std::string run = label(worker.job.run);
  const auto stored = world.database.run(worker.job.run);
  if (!stored || !stored->process || stored->process->pid != worker.pid)
    broken(fmt("lost: run {} began before its worker was stored", run));
  if (!world.machine.folders.at(worker.job.token).attempts.insert(worker.job.attempt).second)
    broken(fmt("doubled: attempt {} at run {}", worker.job.attempt, run));
}

void check_that_it_carried_on(World& world) {
  if (world.has_told_runs_to_leave) return;
  for (const RunRecord& run : world.database.runs({.state = State::paused})) broken("waiting: run " + account_of(run));
  for (const SweepRecord& sweep : world.database.sweeps_in(State::paused))
    broken("waiting: sweep " + account_of(sweep));
}

void check_results(World& world, Tally& tally) {
  for (const RunId id : world.runs) {
    if (!world.database.run(id)) broken(fmt("lost: run {}", label(id)));
  }
  for (const SweepId id : world.sweeps) check_sweep(world, id);
  for (const RunRecord& run : world.database.runs({})) {
    if (!has_ended(run.state)) broken("waiting: run " + account_of(run));
    check_run(world, run);
    if (!run.memory.needed.device.is_zero()) ++tally["ran out of memory"];
    if (world.machine.folders.at(run.token).was_preempted) ++tally["pre-empted"];
    ++tally[fmt("{} {}", label(run.state), run.reason.word())];
  }
}

void report_waiting(const World& world) {
  std::vector<std::string> accounts{count_of(static_cast<size_t>(world.life->commands_under_way), "command")};
  for (const auto& [id, run] : world.life->supervisor.runs.active())
    accounts.push_back("run " + account_of(run->record));
  broken("waiting for ever: " + join(accounts, "; "));
}

}  // namespace engine::simulation
