#include "simulation/commands.hpp"

#include "runs/spec.hpp"

namespace engine::simulation {
namespace {

CheckedFile random_file(Timeline& chance) {
  const std::string model = chance.one_in(3) ? "script" : "plugin";
  const auto size = [&] { return chance.one_in(25) ? 20'000 : chance.between(1, 9) * 1000; };
  Document document{
      "random.toml",
      {{"name", "random"},
       {"model", {{"plugin", model}, {"size", size()}, {"growth", chance.one_in(3) ? chance.between(1, 3000) : 0}}},
       {"fit", {{"epochs", chance.between(1, 4)}}},
       {"resources", {{"priority", chance.one_in(3) ? 1 : 0}, {"retries", chance.between(0, 1)}}}}};
  CheckedFile file;
  for (const std::string& name : {model, std::string("control"), std::string("terminate_on_nan")}) {
    file.plugins[name] = {.hash = name};
    file.descriptions[name] = description_of(name);
  }
  file.spec = make_spec(document, file.plugins, file.descriptions, {}, {});
  if (!chance.one_in(4)) return file;
  json::object sweep{{"method", "grid"},
                     {"monitor", "val_loss"},
                     {"mode", "min"},
                     {"parameters", {{"model.quality", json::array{1, 2, 3}}}}};
  if (chance.one_in(2)) sweep["pruner"] = {{"type", "asha"}, {"reduction_factor", 2}};
  if (chance.one_in(3)) sweep["pruner"] = "auto";
  if (chance.one_in(2)) sweep["max_parallel"] = chance.between(1, 2);
  document.tree["sweep"] = std::move(sweep);
  file.sweep = std::make_shared<SweepConfig>(std::move(document));
  return file;
}

std::vector<CheckedFile> random_files(Timeline& chance) {
  std::vector<CheckedFile> files{random_file(chance)};
  if (chance.one_in(2)) files.push_back(random_file(chance));
  return files;
}

Task<> submit(World& world, Supervisor& supervisor, std::vector<CheckedFile> files) {
  const Submitted submitted = co_await supervisor.submissions.enqueue(std::move(files), {}, [] { return false; });
  co_await supervisor.storage.until_committed();
  // One that has been removed meanwhile is not lost.
  for (const RunId id : submitted.runs) {
    if (world.database.run(id)) world.runs.insert(id);
  }
  world.sweeps.insert(submitted.sweeps.begin(), submitted.sweeps.end());
}

Task<Targets> random_targets(Timeline& chance, Supervisor& supervisor) {
  Targets targets;
  if (supervisor.sweeps.last_id > 0 && chance.one_in(3)) {
    const SweepPtr sweep = co_await supervisor.sweeps.load(SweepId{chance.between(1, supervisor.sweeps.last_id)});
    if (sweep) targets.sweeps.push_back(sweep);
  } else {
    const RunPtr run = co_await supervisor.runs.load(RunId{chance.between(1, supervisor.runs.last_id + 1)});
    if (run) targets.runs.push_back(run);
  }
  co_return targets;
}

/// Waits as `engine stop` and `engine pause` do.
Task<> acknowledge(World& world, Supervisor& supervisor, Targets targets) {
  while (!targets.are_settled()) co_await supervisor.runs.changed.wait();
  co_await supervisor.storage.until_committed();
  for (const RunPtr& run : targets.runs) {
    // A pause leaves a pruned trial waiting, and neither command concerns one that a budget has cut short.
    const auto& trial = run->record.trial;
    if (trial.is_set_aside || (run->record.state == State::completed && trial.is_cut_short)) continue;
    if (!run->removed && run->is_settled() && world.life->resumes_under_way == 0 && !run->record.token.empty())
      world.machine.folders.at(run->record.token).is_held = true;
  }
}

Task<> stop(World& world, Supervisor& supervisor) {
  const Targets targets = co_await random_targets(world.timeline, supervisor);
  for (const RunPtr& run : targets.runs) {
    if (!run->removed) world.machine.folders.at(run->record.token).may_be_stopped = true;
  }
  for (const SweepPtr& sweep : targets.sweeps) world.sweeps_cut_short.insert(sweep->record.id);
  world.has_told_runs_to_leave = true;
  co_await supervisor.stopping.stop(targets, world.timeline.one_in(4));
  co_await acknowledge(world, supervisor, targets);
}

Task<> pause(World& world, Supervisor& supervisor) {
  const Targets targets = co_await random_targets(world.timeline, supervisor);
  world.has_told_runs_to_leave = true;
  co_await supervisor.stopping.pause(targets);
  co_await acknowledge(world, supervisor, targets);
}

Task<> early_stop(World& world, Supervisor& supervisor) {
  const Targets targets = co_await random_targets(world.timeline, supervisor);
  for (const SweepPtr& sweep : targets.sweeps) world.sweeps_cut_short.insert(sweep->record.id);
  supervisor.stopping.early_stop(targets);
}

Task<> resume(World& world, Supervisor& supervisor, bool all) {
  Life& life = *world.life;
  ++life.resumes_under_way;
  for (auto& [token, folder] : world.machine.folders) folder.is_held = false;
  try {
    Task<Targets> finding = all ? supervisor.resuming.everything_paused() : random_targets(world.timeline, supervisor);
    const Targets targets = co_await std::move(finding);
    const ResumeOrder order{.passes_over = all};
    co_await supervisor.resuming.resume(targets, order);
  } catch (const std::runtime_error& error) {
    if (all && !supervisor.dispatcher.is_closed) throw std::logic_error(std::string("resume --all: ") + error.what());
  }
  --life.resumes_under_way;
}

Task<> remove(World& world, Supervisor& supervisor) {
  const RunPtr run = co_await supervisor.runs.load(RunId{world.timeline.between(1, supervisor.runs.last_id + 1)});
  if (!run) co_return;
  if (run->is_settled()) world.runs.erase(run->record.id);
  if (const auto sweep = run->record.sweep) world.sweeps_cut_short.insert(*sweep);
  std::vector<RunId> ids{run->record.id};
  co_await supervisor.removal.remove({}, std::move(ids));
}

Task<> shut_down(World& world, Life& life) {
  world.has_told_runs_to_leave = true;
  co_await life.supervisor.stopping.pause_everything(Reason::shutdown, "");
  co_await life.supervisor.storage.until_committed();
  life.is_over = true;
}

Task<> until_answered(Life& life, Task<> command) {
  try {
    co_await std::move(command);
    // A refusal is an answer. Any other kind of exception is a fault.
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
  }
  co_await life.supervisor.storage.until_committed();
  --life.commands_under_way;
}

void give(World& world, Task<> command) {
  ++world.life->commands_under_way;
  world.life->loop.spawn(until_answered(*world.life, std::move(command)));
}

void set_disabled(Supervisor& supervisor, const Device& device, bool is_disabled) {
  supervisor.local.set_disabled(device.name, is_disabled);
  supervisor.dispatcher.plan_soon();
}

}  // namespace

void give_a_command(World& world) {
  Supervisor& supervisor = world.life->supervisor;
  switch (supervisor.runs.last_id == 0 ? 0 : world.timeline.between(0, 15)) {
    case 5:
    case 6: give(world, stop(world, supervisor)); break;
    case 7:
    case 8: give(world, pause(world, supervisor)); break;
    case 9: give(world, early_stop(world, supervisor)); break;
    case 10:
    case 11: give(world, resume(world, supervisor, false)); break;
    case 12: give(world, resume(world, supervisor, true)); break;
    case 13: give(world, remove(world, supervisor)); break;
    case 14: set_disabled(supervisor, supervisor.ledger.inventory.devices.front(), world.timeline.one_in(2)); break;
    case 15: give(world, shut_down(world, *world.life)); break;
    default: give(world, submit(world, supervisor, random_files(world.timeline)));
  }
}

void enable_devices(World& world) {
  Supervisor& supervisor = world.life->supervisor;
  for (const Device& device : supervisor.ledger.inventory.devices) set_disabled(supervisor, device, false);
}

void resume_everything(World& world) { give(world, resume(world, world.life->supervisor, true)); }

}  // namespace engine::simulation
