#include "experiment/toml_writer.hpp"
#include "run/error.hpp"
#include "supervisor/attempt.hpp"
#include "supervisor/intake.hpp"
#include "supervisor/requests.hpp"
#include "supervisor/reranking.hpp"
#include "supervisor/run_folder.hpp"
#include "supervisor/slurm_intake.hpp"
#include "supervisor/supervisor.hpp"
#include "supervisor/sweep_requests.hpp"
#include "supervisor/targets.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

std::string model_of(const json::object& experiment) { return text_of(member(member(experiment, "model"), "plugin")); }

/// What some KEY=VALUE assignments would do to a run.
struct Amendment {
  json::object experiment;             ///< with the settings that are simply rewritten
  std::map<std::string, double> live;  ///< the hyperparameters, which change from the step at which they are set
  bool changes_length = false;
};

bool may_change_on_resume(const std::string& path) {
  if (path.starts_with("resources.")) return path != "resources.threads" && path != "resources.replicas";
  if (path.starts_with("slurm.")) return true;
  if (path.starts_with("callbacks."))
    return split(path, '.').size() > 2 && !path.ends_with(".plugin") && !path.ends_with(".name");
  return path == "fit.max_steps" || path == "fit.checkpoint_every" || path == "data.encoding";
}

Task<Amendment> amend(Request& request, RunPtr run, bool resuming) {
  control::Caller caller = request.caller();
  const Document as_it_is{fmt("run {}", label(run->record.id)), run->spec.experiment};
  if (resuming) caller.environment = co_await environment_for_checks(request.supervisor, as_it_is, caller.environment);
  const Descriptions descriptions =
      co_await describe_all(request.supervisor, run->spec.plugins, model_of(run->spec.experiment), caller.environment);
  const auto& live_keys = run->spec.live_keys;
  const std::string flag = resuming ? "--set" : "";
  Document all = as_it_is;
  Document rewritten = all;
  std::vector<std::string> live;
  Amendment amendment;
  for (const auto& assignment : request.strings("set")) {
    const std::string path = all.assign(assignment, flag, caller.directory);
    const bool is_live = std::ranges::count(live_keys, path) > 0;
    if (!is_live && !(resuming && may_change_on_resume(path))) {
      throw UsageError(
          fmt("{} cannot change once a run has begun.{}{}", path, suggest(path, live_keys),
              resuming ? " A resume can also change data.encoding, fit.max_steps, fit.checkpoint_every, callbacks' "
                         "options, [slurm], and [resources] but for threads and replicas."
                       : ""));
    }
    if (is_live) live.push_back(path);
    // A rerun of experiment.toml should start at the first learning rate, and go on for as long as this run did.
    if (!is_live || path == "fit.epochs") rewritten.assign(assignment, flag, caller.directory);
    amendment.changes_length = amendment.changes_length || path == "fit.epochs" || path == "fit.max_steps";
  }
  const json::object resolved = resolve(all, descriptions).tree;
  for (const auto& path : live) amendment.live[path] = number_of(value_at(resolved, path));
  amendment.experiment = resolve(rewritten, descriptions).tree;
  if (resuming) {
    RunSpec spec = run->spec;
    spec.experiment = resolved;
    if (request.supervisor.cluster.takes(resources_of(resolved)))
      co_await check_for_slurm(request.supervisor, all, spec, caller.environment);
    co_await check_with_plugins(request.supervisor, all, spec, caller.environment, nullptr);
  }
  co_return amendment;
}

/// Gives the changes that it added.
std::vector<Change> apply(Supervisor& supervisor, const RunPtr& run, const Amendment& amendment) {
  RunRecord& record = run->record;
  std::vector<Change> added;
  for (const auto& [key, value] : amendment.live) {
    added.push_back({record.changes.empty() ? 1 : record.changes.back().serial + 1, key, value});
    if (key == "fit.epochs") added.back().from = static_cast<double>(record.epochs);
    record.changes.push_back(added.back());
  }
  if (amendment.changes_length && !run->attempt) ++record.extensions;
  run->spec.experiment = amendment.experiment;
  run->resources = resources_of(amendment.experiment);
  decode(value_at(amendment.experiment, "fit.epochs"), record.epochs);
  decode(value_at(amendment.experiment, "fit.max_steps"), record.max_steps);
  const Store::Together together(*supervisor.store);
  supervisor.runs.save_spec(*run);
  supervisor.runs.save(run);
  return added;
}

Task<> rewrite_file(Supervisor& supervisor, RunPtr run) {
  const RunRecord record = run->record;
  const RunSpec spec = run->spec;
  co_await supervisor.loop.offload([&] { write_experiment(record, spec); });
}

Submitter resumed_by(Submitter original, const control::Caller& caller) {
  if (const auto visible = submitter_of(caller).visible_devices) original.visible_devices = visible;
  return original;
}

/// Throws if the run cannot go on. Nothing if it needs no resuming. One that cannot save starts afresh if it was paused
/// or `comes_with_sweep`, which would otherwise lose its point.
std::optional<Transition> way_back(const Supervisor& supervisor, const Run& run, const json::object& experiment,
                                   const control::Caller& caller, bool comes_with_sweep) {
  const RunRecord& record = run.record;
  const std::string id = label(record.id);
  if (is_active(record.state)) return std::nullopt;
  if (!run.spec.abilities.saves && record.step > 0 && record.state != State::paused && !comes_with_sweep) {
    throw std::runtime_error(
        fmt("the model of run {} cannot save its state, so there is nothing to resume. Run {}/experiment.toml again.",
            id, record.dir));
  }
  const Resources resources = resources_of(experiment);
  try {
    if (!supervisor.cluster.takes(resources))
      supervisor.inventory.choose(resources.device, resumed_by(run.spec.submitter, caller).visible_devices,
                                  run.spec.abilities.uses_cuda, resources.replicas);
  } catch (const UsageError& error) {
    throw UsageError(fmt("run {0}: {1} `engine resume {0} --set resources.device=auto` moves it.", id, error.what()));
  }
  if (after(record.state, Transition::resume)) return Transition::resume;
  if (run.spec.inference)
    throw std::runtime_error(fmt("run {} is completed. `engine {}` makes another.", id, record.kind));
  const json::value& most_steps = value_at(experiment, "fit.max_steps");
  if (most_steps.is_int64() && most_steps.get_int64() <= record.step) {
    throw std::runtime_error(
        fmt("run {} is {}, after {} steps. To train it further, add --set fit.max_steps=N with a larger N.", id,
            label(record.state), record.step));
  }
  return Transition::extend;
}

Task<Targets> everything_paused(Supervisor& supervisor) {
  std::vector<std::string> ids;
  co_await supervisor.read([&](Database& database) {
    for (const auto& sweep : database.sweeps_in(State::paused)) ids.push_back(label(sweep.id));
    for (const auto& run : database.runs({.state = State::paused})) ids.push_back(label(run.id));
  });
  if (ids.empty()) co_return Targets{};
  co_return co_await find_targets(supervisor, ids, Naming::only, {});
}

/// Reranking may have settled a mode that was left to it.
std::shared_ptr<const Design> with_ranking_of(const Design& ranked, const Design& amended) {
  Document document = amended.document();
  for (const char* key : {"monitor", "mode"}) document.tree.at("sweep").as_object()[key] = member(ranked.table(), key);
  return std::make_shared<Design>(std::move(document), amended.number_kinds());
}

Task<> set_sweep(Request& request, SweepPtr sweep) {
  const SweepAmendment amendment = amend_sweep(request, *sweep);
  const bool is_running = sweep->record.state == State::running;
  if (amendment.changes_budget && (!is_running || !sweep->record.closing.empty())) {
    throw std::runtime_error(fmt("{0} is {1}. `engine resume {0} --set KEY=VALUE` changes it and goes on.",
                                 label(sweep->record.id), is_running ? "finishing" : label(sweep->record.state)));
  }
  if (amendment.changes_ranking) co_await rerank(request, sweep, amendment.design);
  if (!amendment.changes_budget) co_return;
  request.supervisor.sweeps.rebudget(sweep, amendment.design);
  request.supervisor.sweeps.move(sweep, State::running, "", "");
}

RunPtr only_run(const Targets& targets) {
  if (targets.runs.size() != 1 || !targets.sweeps.empty())
    throw UsageError("this takes one run, not a sweep. `engine show` lists a sweep's trials.");
  return targets.runs.front();
}

}  // namespace

Task<json::value> resume(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const control::Caller caller = request.caller();
  const std::vector<std::string> assignments = request.strings("set");
  Targets targets;
  if (request.flag("all")) {
    targets = co_await everything_paused(supervisor);
  } else {
    targets = co_await find_targets(request, Naming::one_live);
  }
  if (!assignments.empty() && !targets.sweeps.empty() && !targets.runs.empty())
    throw UsageError("--set takes runs or sweeps, but not both at once.");
  const bool amends_runs = !assignments.empty() && targets.sweeps.empty();
  std::vector<RunPtr> runs = targets.runs;
  std::map<SweepPtr, std::shared_ptr<const Design>> designs;
  for (const SweepPtr& sweep : targets.sweeps) {
    const SweepAmendment amendment = amend_sweep(request, *sweep);
    if (amendment.changes_ranking) {
      co_await rerank(request, sweep, amendment.design);
      if (!amendment.changes_budget && sweep->record.state == State::completed) continue;
    }
    designs[sweep] = with_ranking_of(*sweep->design, *amendment.design);
    const std::vector<RunPtr> trials = co_await wake(request, sweep, designs.at(sweep));
    runs.insert(runs.end(), trials.begin(), trials.end());
  }

  std::map<RunPtr, Amendment> amendments;
  for (const RunPtr& run : runs) {
    // A stop that is under way ends first, or it would undo this.
    while (run->attempt && run->attempt->is_leaving()) co_await supervisor.changed.wait();
    if (run->spec.experiment.empty())
      throw std::runtime_error(fmt("run {} cannot be run: {}", label(run->record.id), run->record.message));
    // Its pruner has to hear of its epochs.
    if (const auto sweep = run->record.sweep) co_await supervisor.sweeps.load(*sweep);
    if (amends_runs) amendments[run] = co_await amend(request, run, true);
  }
  if (supervisor.shutting_down) throw std::runtime_error("the supervisor is shutting down. Try again.");

  // Nothing below waits, so either all that were named are resumed or none is.
  json::array passed_over;
  std::vector<std::pair<RunPtr, Transition>> moves;
  for (const RunPtr& run : runs) {
    const RunRecord& record = run->record;
    const json::object& experiment = amendments.contains(run) ? amendments.at(run).experiment : run->spec.experiment;
    std::optional<Transition> transition;
    try {
      transition = way_back(supervisor, *run, experiment, caller, std::ranges::count(targets.runs, run) == 0);
    } catch (const std::runtime_error& error) {
      if (!request.flag("all")) throw;
      if (std::ranges::count(passed_over, json::value(error.what())) == 0) passed_over.emplace_back(error.what());
      continue;
    }
    if (!transition && amends_runs)
      throw std::runtime_error(
          fmt("run {} is {}. Use `engine set`, or pause it first.", label(record.id), label(record.state)));
    if (transition == Transition::extend &&
        (!amends_runs || decoded<int64_t>(value_at(experiment, "fit.epochs")) <= record.epoch)) {
      throw std::runtime_error(
          fmt("run {} is {}, after {}. To train it further, add --set fit.epochs=N with a larger N.", label(record.id),
              label(record.state), count_of(static_cast<size_t>(record.epoch), "epoch")));
    }
    if (transition && std::ranges::count(moves, run, &std::pair<RunPtr, Transition>::first) == 0)
      moves.emplace_back(run, *transition);
  }
  const auto environment = std::make_shared<const Environment>(caller.environment);
  for (const auto& [run, transition] : moves) {
    if (amendments.contains(run)) {
      apply(supervisor, run, amendments.at(run));
      supervisor.runs.note(*run, "set", join(assignments, " "));
    }
    if (transition == Transition::extend) ++run->record.extensions;
    run->record.retries_used = 0;
    run->setbacks = 0;
    run->spec.submitter = resumed_by(run->spec.submitter, caller);
    run->environment = environment;
    run->options.reset();
    supervisor.runs.save_spec(*run);
    supervisor.runs.move(run, transition, "", "Resumed.");
  }
  for (const SweepPtr& sweep : targets.sweeps) {
    if (!designs.contains(sweep)) continue;
    sweep->environment = environment;
    sweep->spec.submitter = resumed_by(sweep->spec.submitter, caller);
    sweep->record.suspended.clear();
    if (!assignments.empty() || sweep->record.state == State::completed)
      supervisor.sweeps.rebudget(sweep, designs.at(sweep));
    supervisor.sweeps.move(sweep, State::running, "", "");
  }
  for (const auto& [run, amendment] : amendments) co_await rewrite_file(supervisor, run);
  json::value result = co_await report(supervisor, targets);
  result.as_object()["refusals"] = std::move(passed_over);
  co_return result;
}

Task<json::value> set(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const Targets targets = co_await find_targets(request, Naming::one_live);
  if (targets.runs.empty() && targets.sweeps.size() == 1) {
    co_await set_sweep(request, targets.sweeps.front());
    co_return co_await report(supervisor, targets);
  }
  const RunPtr run = only_run(targets);
  if (run->spec.experiment.empty()) throw std::runtime_error(fmt("run {} was never valid.", label(run->record.id)));
  const Amendment amendment = co_await amend(request, run, false);
  while (run->attempt && run->attempt->is_leaving()) co_await supervisor.changed.wait();
  RunRecord& record = run->record;
  if (has_ended(record.state) && record.state != State::stopped) {
    throw std::runtime_error(fmt("run {} is {}. `engine resume {} --set KEY=VALUE` changes it and goes on.",
                                 label(record.id), label(record.state), label(record.id)));
  }
  const std::vector<Change> changes = apply(supervisor, run, amendment);

  // One that is not running takes the changes up when it next starts.
  const auto attempt = run->attempt;
  for (const Change& change : changes) {
    json::object arguments{{"key", change.key}, {"value", change.value}};
    std::optional<std::string> refusal;
    if (attempt) refusal = co_await attempt->command("set", std::move(arguments), change.serial);
    if (refusal && !refusal->empty()) throw std::runtime_error(fmt("run {}: {}", label(record.id), *refusal));
    if (!refusal && record.state == State::completed)
      throw std::runtime_error(fmt("run {} completed first.", label(record.id)));
    supervisor.runs.note(*run, "set", fmt("{} = {}", change.key, change.value));
  }
  if (amendment.changes_length) co_await rewrite_file(supervisor, run);
  co_return co_await report(supervisor, targets);
}

Task<json::value> send_command(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const Targets targets = co_await find_targets(request, Naming::one_live);
  const RunPtr run = only_run(targets);
  const std::string id = label(run->record.id);
  const std::string name = text_of(request["command"]);
  if (name == "stop" || name == "pause" || name == "early-stop" || name == "set")
    throw UsageError(fmt("that is the engine's own: use `engine {}`.", name));
  if (name == "prune") throw UsageError("that is a pruner's. `engine early-stop` or `engine stop` ends a run by hand.");
  if (!run->attempt)
    throw std::runtime_error(fmt("run {} is {}, and only a running one takes commands.", id, label(run->record.state)));
  const json::object arguments = request["arguments"].is_null() ? json::object() : request["arguments"].as_object();
  const auto attempt = run->attempt;
  const auto refusal = co_await attempt->command(name, arguments, 0);
  if (!refusal || !refusal->empty())
    throw std::runtime_error(fmt("run {}: {}.", id, refusal.value_or("it ended first")));
  supervisor.runs.note(*run, "command", arguments.empty() ? name : name + " " + inline_toml(arguments));
  co_return co_await report(supervisor, targets);
}

}  // namespace engine
