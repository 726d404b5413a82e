#include "operations/settings.hpp"

#include "experiment/toml_writer.hpp"
#include "operations/labels.hpp"
#include "run/error.hpp"
#include "runs/attempt.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

std::string model_of(const json::object& experiment) { return text_of(member(member(experiment, "model"), "plugin")); }

bool may_change_on_resume(const std::string& path) {
  if (path.starts_with("resources."))
    return path != "resources.threads" && path != "resources.replicas" && path != "resources.gpus";
  if (path.starts_with("slurm.")) return true;
  if (path.starts_with("callbacks."))
    return split(path, '.').size() > 2 && !path.ends_with(".plugin") && !path.ends_with(".name");
  return path == "fit.max_steps" || path == "fit.checkpoint_every" || path == "data.encoding";
}

RunPtr only_run(const Targets& targets) {
  if (targets.runs.size() != 1 || !targets.sweeps.empty())
    throw UsageError("this takes one run, not a sweep. `engine show` lists a sweep's trials.");
  return targets.runs.front();
}

}  // namespace

Task<> Settings::describe_plugins(SweepPtr sweep, Environment environment) {
  if (!sweep->descriptions.empty()) co_return;
  const auto config = sweep->config;
  environment = co_await checker_.environment_for_checks(config->document(), std::move(environment));
  sweep->descriptions =
      co_await plugins_.describe_all(sweep->spec.plugins, model_of(config->document().tree), environment);
}

Task<Amendment> Settings::amend(RunPtr run, std::vector<std::string> assignments, control::Caller caller,
                                bool resuming) {
  // The project's own files may have changed or gone since its code was frozen.
  const bool is_frozen = run->spec.submitter.code && !works_in_place(*run->spec.submitter.code, run->spec.experiment);
  const Document as_it_is{
      .file = fmt("run {}", label(run->record.id)), .tree = run->spec.experiment, .has_checked_paths = is_frozen};
  if (resuming) caller.environment = co_await checker_.environment_for_checks(as_it_is, caller.environment);
  const Descriptions descriptions =
      co_await plugins_.describe_all(run->spec.plugins, model_of(run->spec.experiment), caller.environment);
  const auto& live_keys = run->spec.live_keys;
  const std::string flag = resuming ? "--set" : "";
  Document all = as_it_is;
  Document rewritten = all;
  std::vector<std::string> live;
  Amendment amendment{.assignments = assignments};
  for (const auto& assignment : assignments) {
    const std::string path = all.assign(assignment, flag, caller.directory);
    const bool is_live = std::ranges::count(live_keys, path) > 0;
    const bool is_placing = path.starts_with("resources.") || path.starts_with("slurm.");
    const bool may_be_placed_anew = is_placing && (run->record.attempts == 0 || may_change_on_resume(path));
    if (may_be_placed_anew && (run->attempt || run->record.job.is_live)) {
      throw UsageError(
          fmt("{0} cannot change while run {1} is under way. `engine pause {1}`, then `engine resume {1} --set {2}`.",
              path, label(run->record.id), shell_quoted(assignment)));
    }
    amendment.changes_resources = amendment.changes_resources || may_be_placed_anew;
    if (!is_live && !may_be_placed_anew && !(resuming && may_change_on_resume(path))) {
      std::vector<std::string> changeable = live_keys;
      if (!resuming) changeable.insert(changeable.end(), {"name", "tags", "note", "priority"});
      throw UsageError(
          fmt("{} cannot change once a run has {}.{}{}", path, run->record.attempts == 0 ? "been submitted" : "begun",
              suggest(path, changeable),
              resuming ? " A resume can also change data.encoding, fit.max_steps, fit.checkpoint_every, callbacks' "
                         "options, [slurm], and [resources] but for threads, replicas and gpus."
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
  RunSpec spec = run->spec;
  spec.experiment = resolved;
  const bool changes_callbacks = member(resolved, "callbacks") != member(run->spec.experiment, "callbacks");
  if (resuming && !run->record.prerequisites.are_awaited && (!is_frozen || changes_callbacks)) {
    co_await checker_.check_again(all, spec, caller.environment);
  } else if (amendment.changes_resources) {
    co_await checker_.check_placement(all, spec, run->environment ? *run->environment : caller.environment);
  }
  co_return amendment;
}

std::vector<Change> Settings::apply(const RunPtr& run, const Amendment& amendment) {
  RunRecord& record = run->record;
  std::vector<Change> added;
  for (const auto& [key, value] : amendment.live) {
    added.push_back({record.changes.empty() ? 1 : record.changes.back().serial + 1, key, value});
    if (key == "fit.epochs") added.back().from = static_cast<double>(record.epochs);
    record.changes.push_back(added.back());
  }
  if (amendment.changes_length && !run->attempt) ++record.extensions;
  for (const char* key : {"resources.threads", "resources.replicas", "resources.gpus"}) {
    const json::value& wanted = value_at(amendment.experiment, key);
    if (wanted != value_at(run->spec.experiment, key))
      run->spec.footprint_key = sha256(fmt("{} {} {}", run->spec.footprint_key, key, dump_json(wanted))).substr(0, 32);
  }
  if (auto& inference = run->spec.inference; inference && inference->deferred)
    std::ranges::copy(amendment.assignments, std::back_inserter(inference->deferred->assignments));
  run->spec.experiment = amendment.experiment;
  run->resources = resources_of(amendment.experiment);
  decode(value_at(amendment.experiment, "fit.epochs"), record.epochs);
  decode(value_at(amendment.experiment, "fit.max_steps"), record.max_steps);
  const auto together = storage_.one_commit();
  runs_.save_spec(*run);
  runs_.save(run);
  return added;
}

Task<SweepAmendment> Settings::amend(SweepPtr sweep, std::vector<std::string> assignments, control::Caller caller) {
  SweepAmendment amendment = amend_sweep(*sweep, assignments, caller.directory);
  if (!amendment.changes_space) co_return amendment;
  co_await describe_plugins(sweep, caller.environment);
  CheckedFile checked{.plugins = sweep->spec.plugins, .descriptions = sweep->descriptions};
  caller.environment = co_await checker_.environment_for_checks(amendment.config->document(), caller.environment);
  amendment.config = co_await checker_.check_space(amendment.config, caller, checked);
  sweep->spec.plugins = std::move(checked.plugins);
  sweep->descriptions = std::move(checked.descriptions);
  co_return amendment;
}

Task<> Settings::set_sweep(SweepPtr sweep, std::vector<std::string> assignments, control::Caller caller) {
  std::shared_ptr<const SweepConfig> before;
  SweepAmendment amendment;
  // Another command may change it while this one waits.
  while (before != sweep->config) {
    before = sweep->config;
    amendment = co_await amend(sweep, assignments, caller);
    while (amendment.changes_space && sweep->making_a_trial) co_await runs_.changed.wait();
  }
  const bool is_running = sweep->record.state == State::running;
  if (amendment.changes_budget && (!is_running || !sweep->record.closing.empty())) {
    throw std::runtime_error(fmt("{0} is {1}. `engine resume {0} --set KEY=VALUE` changes it and goes on.",
                                 label(sweep->record.id), is_running ? "finishing" : label(sweep->record.state)));
  }
  if (amendment.changes_ranking) {
    co_await describe_plugins(sweep, caller.environment);
    co_await sweeps_.rerank(sweep, amendment.config);
  }
  if (!amendment.changes_budget) co_return;
  sweeps_.rebudget(sweep, amendment.config);
  sweeps_.move(sweep, State::running, {}, "");
}

Task<> Settings::set(Targets targets, std::vector<std::string> assignments, control::Caller caller) {
  if (targets.runs.size() + targets.sweeps.size() != 1) throw UsageError("this takes one run or sweep.");
  const Labels labels(assignments);
  labels.check(targets);
  if (!assignments.empty() && targets.runs.empty() && targets.sweeps.size() == 1) {
    co_await set_sweep(targets.sweeps.front(), assignments, caller);
  } else if (!assignments.empty()) {
    co_await set_run(only_run(targets), assignments, caller);
  }
  co_await labels.apply(runs_, sweeps_, targets);
}

Task<> Settings::set_run(RunPtr run, std::vector<std::string> assignments, control::Caller caller) {
  if (run->spec.experiment.empty()) throw std::runtime_error(fmt("run {} was never valid.", label(run->record.id)));
  Amendment amendment;
  // Its experiment may change while this waits, as when what it waited for has completed.
  for (std::string amended; amended != dump_json(run->spec.experiment);) {
    amended = dump_json(run->spec.experiment);
    amendment = co_await amend(run, assignments, caller, false);
    while (run->attempt && run->attempt->is_leaving()) co_await runs_.changed.wait();
  }
  RunRecord& record = run->record;
  if (has_ended(record.state) && record.state != State::stopped) {
    throw std::runtime_error(fmt("run {} is {}. `engine resume {} --set KEY=VALUE` changes it and goes on.",
                                 label(record.id), label(record.state), label(record.id)));
  }
  if (amendment.changes_resources && (run->attempt || record.job.is_live))
    throw std::runtime_error(fmt("run {} has just started, so its [resources] stay as they were.", label(record.id)));

  const std::vector<Change> changes = apply(run, amendment);
  if (amendment.changes_resources) runs_.note(*run, "set", join(assignments, " "));

  // One that is not running takes the changes up when it next starts.
  const auto attempt = run->attempt;
  for (const Change& change : changes) {
    json::object arguments{{"key", change.key}, {"value", change.value}};
    std::optional<std::string> refusal;
    if (attempt) refusal = co_await attempt->command("set", std::move(arguments), change.serial);
    if (refusal && !refusal->empty()) throw std::runtime_error(fmt("run {}: {}", label(record.id), *refusal));
    if (!refusal && record.state == State::completed)
      throw std::runtime_error(fmt("run {} completed first.", label(record.id)));
    runs_.note(*run, "set", fmt("{} = {}", change.key, change.value));
  }
  if (amendment.changes_length || amendment.changes_resources) co_await runs_.write_experiment(*run);
}

Task<> Settings::send(Targets targets, std::string name, json::object arguments) {
  const RunPtr run = only_run(targets);
  const std::string id = label(run->record.id);
  if (name == "stop" || name == "pause" || name == "early-stop" || name == "set")
    throw UsageError(fmt("that is the engine's own: use `engine {}`.", name));
  if (name == "prune") throw UsageError("that is a pruner's. `engine early-stop` or `engine stop` ends a run by hand.");
  if (!run->attempt)
    throw std::runtime_error(fmt("run {} is {}, and only a running one takes commands.", id, label(run->record.state)));
  const auto attempt = run->attempt;
  const auto refusal = co_await attempt->command(name, arguments, 0);
  if (!refusal || !refusal->empty())
    throw std::runtime_error(fmt("run {}: {}.", id, refusal.value_or("it ended first")));
  runs_.note(*run, "command", arguments.empty() ? name : name + " " + inline_toml(arguments));
}

}  // namespace engine
