#include "operations/resuming.hpp"

#include "run/error.hpp"
#include "runs/attempt.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

Submitter resumed_by(Submitter original, const control::Caller& caller) {
  if (const auto visible = submitter_of(caller).visible_devices) original.visible_devices = visible;
  return original;
}

/// The environments in which runs and sweeps go on: one for all those that had the same.
class Environments {
 public:
  Environments(const EnvironmentStore& store, const ResumeOrder& order) : store_(store), order_(order) {}

  control::Caller caller_for(const Submitter& submitter) const {
    control::Caller caller = order_.caller;
    caller.environment =
        EnvironmentStore::restore(submitter.environment, caller.environment, order_.variables).variables;
    return caller;
  }

  /// Brings `submitter` up to date, so that the next resume has the same.
  std::shared_ptr<const Environment> take_up(Submitter& submitter, int64_t submission, const std::string& whose) {
    auto& [environment, stored] = made_[{submission, dump_json(encode(submitter.environment))}];
    if (!environment) {
      auto [variables, missing] =
          EnvironmentStore::restore(submitter.environment, order_.caller.environment, order_.variables);
      if (!missing.empty())
        warnings.push_back(
            fmt("{} was submitted with variables whose values are no longer kept, and that this shell has not got: {}. "
                "If it needs one, export it, pause, and resume with --env NAME.",
                whose, join(missing, ", ")));
      stored = store_.keep(variables, submission);
      environment = std::make_shared<const Environment>(std::move(variables));
    }
    submitter = resumed_by(submitter, order_.caller);
    submitter.environment = stored;
    return environment;
  }

  std::vector<std::string> warnings;

 private:
  const EnvironmentStore& store_;
  const ResumeOrder& order_;
  std::map<std::pair<int64_t, std::string>, std::pair<std::shared_ptr<const Environment>, StoredEnvironment>> made_;
};

/// Throws if the run cannot go on. Nothing if it needs no resuming. One that cannot save starts afresh if it was paused
/// or `may_restart`: it has new code or data, or comes with a sweep that would otherwise lose its point.
std::optional<Transition> transition_for(const Dispatcher& dispatcher, const Run& run, const json::object& experiment,
                                         const control::Caller& caller, bool may_restart) {
  const RunRecord& record = run.record;
  const std::string id = label(record.id);
  if (run.removed) throw std::runtime_error(fmt("run {} has been removed.", id));
  if (is_active(record.state)) return std::nullopt;
  const bool was_cut_off = record.state == State::failed || record.state == State::stopped;
  const bool can_start_over = was_cut_off && (record.step == 0 || may_restart);
  if (record.is_cleaned && !can_start_over)
    throw std::runtime_error(
        fmt("run {0} has been cleaned, so it has no checkpoint. `engine rerun {0}` runs it again.", id));
  if (!run.spec.abilities.saves && record.step > 0 && record.state != State::paused && !may_restart) {
    throw std::runtime_error(
        fmt("the model of run {} cannot save its state, so there is nothing to resume. Run {}/experiment.toml again.",
            id, record.dir));
  }
  RunSpec spec = run.spec;
  spec.experiment = experiment;
  spec.submitter = resumed_by(spec.submitter, caller);
  try {
    dispatcher.placement_for(experiment).require_devices(spec);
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

bool has_finished(const SweepRecord& sweep) {
  return sweep.state == State::completed || sweep.reason == Reason::no_score;
}

/// "3, up to run 12", or "" if none has.
std::string completed_among(const std::vector<RunRecord>& trials) {
  std::vector<RunId> ids;
  for (const RunRecord& trial : trials) {
    if (trial.state == State::completed || trial.state == State::pruned) ids.push_back(trial.id);
  }
  return ids.empty() ? "" : fmt("{}, up to run {}", ids.size(), label(ids.back()));
}

}  // namespace

Task<Targets> Resuming::everything_paused() {
  std::vector<SweepRecord> sweeps;
  std::vector<RunRecord> runs;
  co_await storage_.read([&](Database& database) {
    sweeps = database.sweeps_in(State::paused);
    runs = database.runs({.state = State::paused});
  });
  Targets paused;
  for (const SweepRecord& record : sweeps) {
    if (const SweepPtr sweep = co_await sweeps_.load(record.id)) paused.sweeps.push_back(sweep);
  }
  for (const RunRecord& record : runs) {
    if (const RunPtr run = co_await runs_.load(record.id)) paused.runs.push_back(run);
  }
  co_return paused;
}

/// Those that left with the sweep and, after a fix, those that it may mend.
Task<std::vector<RunPtr>> Resuming::trials_to_resume(SweepPtr sweep, bool has_new_code) {
  const auto is_leaving = [&](RunId id) {
    const auto& attempt = runs_.active().at(id)->attempt;
    return attempt && attempt->is_leaving();
  };
  const SweepRecord& record = sweep->record;
  while (record.state != State::running && std::ranges::any_of(sweep->active_trials, is_leaving))
    co_await runs_.changed.wait();
  std::vector<RunPtr> runs;
  const auto trials = co_await sweeps_.trials_of(record.id);
  for (const RunRecord& trial : trials) {
    const bool left_with_it = (trial.state == State::stopped || trial.reason == Reason::input_changed) &&
                              std::ranges::count(record.suspended, trial.id) > 0;
    const bool may_be_mended = has_new_code && (trial.reason == Reason::error || trial.reason == Reason::crashed);
    if (trial.state != State::paused && !left_with_it && !may_be_mended) continue;
    if (const RunPtr run = co_await runs_.load(trial.id)) runs.push_back(run);
  }

  co_return runs;
}

Task<Resumed> Resuming::resume(Targets targets, ResumeOrder order) {
  const std::vector<std::string>& assignments = order.assignments;
  const control::Caller& caller = order.caller;
  for (const std::string& name : order.variables) {
    if (!caller.environment.contains(name))
      throw UsageError(fmt("--env {0}: this shell has no such variable. Export it, and give its name alone.",
                           split(name, '=').front()));
  }
  Environments environments(environments_, order);
  Refreezing refreezing(checker_, order.repository);
  // With --all, it is for those that have frozen code.
  const auto is_refrozen = [&](const Submitter& submitter) {
    return order.refreezes && (!order.passes_over || (submitter.code && !submitter.code->archive.empty()));
  };
  if (!assignments.empty() && !targets.sweeps.empty() && !targets.runs.empty())
    throw UsageError("--set takes runs or sweeps, but not both at once.");
  const bool amends_runs = !assignments.empty() && targets.sweeps.empty();
  std::vector<RunPtr> runs = targets.runs;
  std::map<SweepPtr, std::shared_ptr<const SweepConfig>> configs;
  std::map<SweepPtr, std::string> finished_before;
  std::vector<RunPtr> waiting;  // which their sweeps resume in their turn
  for (const SweepPtr& sweep : targets.sweeps) {
    const control::Caller its_caller = environments.caller_for(sweep->spec.submitter);
    const SweepAmendment amendment = co_await settings_.amend(sweep, assignments, its_caller);
    co_await settings_.describe_plugins(sweep, its_caller.environment);
    if (amendment.changes_ranking) {
      // Beforehand too, so that a refusal changes nothing. A target means something only afterwards.
      if (amendment.changes_budget && sweep->record.state == State::completed && !amendment.config->settings().target)
        refuse_if_spent(*sweep, amendment.config, !sweep->record.suspended.empty());
      co_await sweeps_.rerank(sweep, amendment.config);
      if (!amendment.changes_budget && sweep->record.state == State::completed) continue;
    }
    // Reranking may have settled a mode that was left to it.
    const auto config = std::make_shared<const SweepConfig>(with_ranking_of(*sweep->config, *amendment.config),
                                                            amendment.config->number_kinds());
    const std::vector<RunPtr> trials = co_await trials_to_resume(sweep, order.refreezes);

    // Another command may have resumed it meanwhile.
    if (has_finished(sweep->record) && order.passes_over) continue;
    if (has_finished(sweep->record)) refuse_if_spent(*sweep, config, !trials.empty());
    configs[sweep] = config;
    finished_before[sweep] = completed_among(co_await sweeps_.trials_of(sweep->record.id));
    if (is_refrozen(sweep->spec.submitter))
      co_await refreezing.prepare(sweep, environments.caller_for(sweep->spec.submitter).environment);
    runs.insert(runs.end(), trials.begin(), trials.end());
    const bool has_new_inputs = is_refrozen(sweep->spec.submitter) || sweep->record.reason == Reason::input_changed;
    for (const RunId id : has_new_inputs ? sweep->study.all_waiting() : std::vector<RunId>()) {
      const RunPtr run = co_await runs_.load(id);
      if (run && is_refrozen(run->spec.submitter)) co_await refreezing.prepare(run, its_caller.environment);
      if (run) waiting.push_back(run);
    }
  }

  std::map<RunPtr, Amendment> amendments;
  for (const RunPtr& run : runs) {
    // A stop that is under way ends first, or it would undo this.
    while (run->attempt && run->attempt->is_leaving()) co_await runs_.changed.wait();
    if (run->spec.experiment.empty())
      throw std::runtime_error(fmt("run {} cannot be run: {}", label(run->record.id), run->record.message));
    // Its pruner has to hear of its epochs.
    if (const auto sweep = run->record.sweep) co_await sweeps_.load(*sweep);
    if (is_refrozen(run->spec.submitter))
      co_await refreezing.prepare(run, environments.caller_for(run->spec.submitter).environment);
    if (amends_runs)
      amendments[run] = co_await settings_.amend(run, assignments, environments.caller_for(run->spec.submitter), true);
  }
  const auto is_busy = [](const auto& entry) { return entry.first->making_a_trial; };
  while (!assignments.empty() && std::ranges::any_of(configs, is_busy)) co_await runs_.changed.wait();
  if (dispatcher_.is_closed) throw std::runtime_error("the supervisor is shutting down. Try again.");

  // Nothing below waits, so either all that were named are resumed or none is.
  std::vector<std::string> passed_over;
  std::vector<std::pair<RunPtr, Transition>> moves;
  for (const RunPtr& run : runs) {
    const RunRecord& record = run->record;
    const json::object& experiment = amendments.contains(run) ? amendments.at(run).experiment : run->spec.experiment;
    std::optional<Transition> transition;
    try {
      transition = transition_for(
          dispatcher_, *run, experiment, caller,
          order.refreezes || record.reason == Reason::input_changed || std::ranges::count(targets.runs, run) == 0);
    } catch (const std::runtime_error& error) {
      if (!order.passes_over) throw;
      if (std::ranges::count(passed_over, error.what()) == 0) passed_over.emplace_back(error.what());
      continue;
    }
    if (!transition && !order.variables.empty())
      throw std::runtime_error(fmt("run {} is {}, and its environment cannot change. Pause it first.", label(record.id),
                                   label(record.state)));
    if (!transition && order.refreezes)
      throw std::runtime_error(fmt("run {} is {}, and its code cannot change. Pause or stop it first.",
                                   label(record.id), label(record.state)));
    if (!transition && amends_runs)
      throw std::runtime_error(
          fmt("run {} is {}. Use `engine set`, or pause it first.", label(record.id), label(record.state)));
    if (transition == Transition::extend && order.passes_over && !amends_runs) continue;
    if (transition == Transition::extend &&
        (!amends_runs || decoded<int64_t>(value_at(experiment, "fit.epochs")) <= record.epoch)) {
      throw std::runtime_error(
          fmt("run {} is {}, after {}. To train it further, add --set fit.epochs=N with a larger N.", label(record.id),
              label(record.state), count_of(static_cast<size_t>(record.epoch), "epoch")));
    }
    if (transition && std::ranges::count(moves, run, &std::pair<RunPtr, Transition>::first) == 0)
      moves.emplace_back(run, *transition);
  }

  // Whoever resumes it has been told which linked files had changed.
  const auto accept_changes = [now = loop_.unix_time()](Submitter& submitter, const AnyReason& reason) {
    if (submitter.code && reason == Reason::input_changed) submitter.code->linked_at = now;
  };
  auto together = storage_.one_commit();
  for (const RunPtr& run : waiting) {
    const SweepPtr its_sweep = run->record.sweep ? sweeps_.find(*run->record.sweep) : nullptr;
    if (its_sweep) accept_changes(run->spec.submitter, its_sweep->record.reason);
    if (is_refrozen(run->spec.submitter)) runs_.note(*run, "refrozen", refreezing.apply(*run));
    runs_.save_spec(*run);
  }
  for (const auto& [run, transition] : moves) {
    const SweepPtr its_sweep = run->record.sweep ? sweeps_.find(*run->record.sweep) : nullptr;
    accept_changes(run->spec.submitter, configs.contains(its_sweep) ? its_sweep->record.reason : run->record.reason);
    if (is_refrozen(run->spec.submitter)) runs_.note(*run, "refrozen", refreezing.apply(*run));
    if (amendments.contains(run)) {
      settings_.apply(run, amendments.at(run));
      runs_.note(*run, "set", join(assignments, " "));
    }
    if (transition == Transition::extend) ++run->record.extensions;
    run->record.is_cleaned = false;
    run->record.retries_used = 0;
    run->setbacks = 0;
    run->environment =
        environments.take_up(run->spec.submitter, run->record.submission, "run " + label(run->record.id));
    runs_.save_spec(*run);
    runs_.move(run, transition, {}, "Resumed.");
  }
  for (const SweepPtr& sweep : targets.sweeps) {
    if (!configs.contains(sweep)) continue;
    sweep->environment =
        environments.take_up(sweep->spec.submitter, sweep->record.submission, "sweep " + label(sweep->record.id));
    accept_changes(sweep->spec.submitter, sweep->record.reason);
    sweep->record.suspended.clear();
    if (!assignments.empty() || has_finished(sweep->record)) sweeps_.rebudget(sweep, configs.at(sweep));
    std::string change = sweep->record.reason == Reason::input_changed ? "before a linked file changed" : "";
    if (is_refrozen(sweep->spec.submitter)) {
      const std::string old_code = refreezing.apply(*sweep);
      if (!old_code.empty()) change = "the code " + old_code;
    }
    if (!change.empty() && !finished_before[sweep].empty())
      sweep->record.caveat += fmt("{}Earlier trials ({}) ran {}, and are ranked with the rest.",
                                  sweep->record.caveat.empty() ? "" : " ", finished_before[sweep], change);
    sweeps_.reconfigure(sweep, sweep->config);
    sweeps_.move(sweep, State::running, {}, "");
  }
  together.unlock();
  for (const auto& [run, amendment] : amendments) co_await runs_.write_experiment(*run);
  co_return Resumed{passed_over, environments.warnings};
}

}  // namespace engine
