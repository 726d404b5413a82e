#include "sweeps/sweeps.hpp"

#include "runs/attempt.hpp"
#include "study/budget.hpp"
#include "study/grid_order.hpp"
#include "study/noise.hpp"
#include "study/reach.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr int failures_that_halt = 5;

/// What is wrong with a trial that would be wrong with the next one too, or "".
std::string fault_of(const RunRecord& run, const SweepSettings& settings, const std::string& monitor) {
  // A grid of jobs that nobody means to rank can run to its end.
  const bool needs_scores =
      !settings.monitor.empty() || search::learns(settings.method) || !settings.goals.constraints.empty();
  if (needs_scores && run.state == State::completed) return missing_metric(run, monitor, settings.goals);
  if (run.state != State::failed || is_the_points_fault(run.reason)) return "";
  return run.message.empty() ? run.reason.word() : run.message;
}

bool can_wait(const Run& trial) { return trial.spec.abilities.saves && trial.resources.preemptible.value_or(true); }

/// As for a pause, which leaves it where it can go on exactly.
void set_aside(const Run& trial, const std::string& message) {
  trial.attempt->ask_to_stop({StopCause::Kind::set_aside, Reason::pruned, message});
}

/// Finds the points that a sweep remembers in the space that it now has.
void change_space(Sweep& sweep, const SweepConfig& old) {
  const SweepConfig& config = *sweep.config;
  SweepRecord& record = sweep.record;
  const auto moved = [&](const search::Point& point) {
    return config.point_of(old.params_of(point), config.document().tree);
  };
  sweep.study.change_space(sweep.config);
  std::erase_if(record.removed_points, [&](const search::Point& point) { return !old.can_run(point); });
  for (search::Point& point : record.removed_points) sweep.study.mark_tried(point = moved(point));
  if (!record.last_point.empty()) record.last_point = moved(record.last_point);
  if (record.last_point.empty() || !config.can_run(record.last_point)) {
    record.last_point.clear();
    record.repeats_made = config.settings().repeats;
  }
  record.goes_longest_first = false;
}

}  // namespace

Sweep::Sweep(Loop& loop, SweepRecord its_record, SweepSpec its_spec)
    : record(std::move(its_record)),
      spec(std::move(its_spec)),
      config(std::make_shared<SweepConfig>(decoded<Document>(spec.document), spec.integer_keys)),
      study(config, spec.lessons),
      deadline(loop) {}

SweepPtr Sweeps::find(SweepId id) const {
  const auto found = sweeps_.find(id);
  return found == sweeps_.end() ? nullptr : found->second;
}

bool Sweeps::any_running() const {
  return std::ranges::any_of(sweeps_, [](const auto& entry) { return !entry.second->is_settled(); });
}

Task<SweepPtr> Sweeps::load(SweepId id) {
  std::optional<SweepRecord> record;
  SweepSpec spec;
  if (!sweeps_.contains(id)) {
    co_await storage_.read([&](Database& database) {
      record = database.sweep(id);
      if (record) spec = database.spec(id);
    });
  }
  if (!record || sweeps_.contains(id)) {
    while (find(id) && find(id)->is_loading) co_await runs_.changed.wait();
    co_return find(id);
  }
  // Known before its trials are read, so that it hears of any that moves meanwhile.
  const SweepPtr sweep = sweeps_[id] = std::make_shared<Sweep>(loop_, std::move(*record), std::move(spec));
  sweep->is_loading = true;
  for (const auto& [run_id, run] : runs_.active()) {
    if (run->record.sweep == id && is_active(run->record.state)) sweep->active_trials.insert(run_id);
  }
  std::vector<std::pair<RunRecord, std::vector<EpochRecord>>> trials;
  std::exception_ptr failure;
  try {
    co_await storage_.read([&, has_pruner = sweep->config->settings().prunes()](Database& database) {
      for (RunRecord& trial : database.trials(id)) {
        auto curve = has_pruner ? database.epochs(trial.id) : std::vector<EpochRecord>{};
        trials.emplace_back(std::move(trial), std::move(curve));
      }
    });
    for (const auto& [trial, curve] : trials) sweep->study.recall(trial, curve);
    for (const search::Point& point : sweep->record.removed_points) sweep->study.mark_tried(point);
  } catch (...) {
    failure = std::current_exception();
    sweeps_.erase(id);
  }
  sweep->is_loading = false;
  runs_.changed.notify();
  if (failure) std::rethrow_exception(failure);
  co_return sweep;
}

Task<std::vector<RunRecord>> Sweeps::trials_of(SweepId sweep) {
  std::vector<RunRecord> trials;
  co_await storage_.read([&](Database& database) { trials = database.trials(sweep); });
  for (RunRecord& trial : trials) {
    if (is_active(trial.state)) trial = RunRecord(runs_.freshest(trial));
  }
  co_return trials;
}

Task<json::value> Sweeps::noise_in(SweepPtr sweep) {
  std::vector<RunId> runs;
  std::vector<std::vector<EpochRecord>> curves;
  // The lead may change while they are read.
  while (runs != finalists(*sweep->config, sweep->study)) {
    runs = finalists(*sweep->config, sweep->study);
    curves.clear();
    co_await storage_.read([&](Database& database) {
      for (const RunId id : runs) curves.push_back(database.epochs(id));
    });
  }
  co_return public_noise(*sweep->config, sweep->study, curves);
}

SweepId Sweeps::add(SweepRecord record, SweepSpec spec, Descriptions descriptions,
                    std::shared_ptr<const Environment> environment) {
  const SweepId id = record.id = SweepId{++last_id};
  record.submitted_at = loop_.unix_time();
  const SweepPtr sweep = sweeps_[id] = std::make_shared<Sweep>(loop_, std::move(record), std::move(spec));
  sweep->record.goes_longest_first = runs_whole_grid(*sweep->config);
  sweep->descriptions = std::move(descriptions);
  sweep->environment = std::move(environment);
  const auto together = storage_.one_commit();
  rebudget(sweep, sweep->config);
  move(sweep, State::running, {}, "");
  return id;
}

void Sweeps::remove(SweepId id) {
  sweeps_.erase(id);
  storage_.write([id](Database& database) { database.remove(id); });
}

void Sweeps::carry_on(const SweepPtr& sweep) {
  sweep->making_a_trial = false;
  if (sweep->record.seconds > Seconds(0) ||
      std::ranges::any_of(sweep->active_trials, [&](RunId id) { return runs_.active().at(id)->attempt != nullptr; }))
    sweep->timed_until = loop_.now();
  save(sweep);
  loop_.spawn(advance(sweep));
}

void Sweeps::rebudget(const SweepPtr& sweep, std::shared_ptr<const SweepConfig> config) {
  sweep->record.closing = {};
  reconfigure(sweep, std::move(config));
}

void Sweeps::reconfigure(const SweepPtr& sweep, std::shared_ptr<const SweepConfig> config) {
  const auto old = std::exchange(sweep->config, std::move(config));
  if (has_other_space(*old, *sweep->config)) change_space(*sweep, *old);
  sweep->spec.integer_keys = sweep->config->number_kinds();
  sweep->spec.document = encode(sweep->config->document());
  sweep->record.settings = sweep->config->table();
  sweep->record.points_planned = points_planned(sweep->record, *sweep->config, sweep->study);

  const auto together = storage_.one_commit();
  storage_.write([id = sweep->record.id, spec = sweep->spec](Database& database) { database.put(id, spec); });
  save(sweep);
}

void Sweeps::move(const SweepPtr& sweep, State state, const AnyReason& reason, const std::string& message) {
  const auto together = storage_.one_commit();
  SweepRecord& record = sweep->record;
  record.has_untold_end = has_ended(state) && (record.has_untold_end || !has_ended(record.state));
  record.prerequisites.blocked_by.reset();
  record.state = state;
  record.reason = reason;
  record.message = trim(message + " " + record.caveat);
  record.ended_at = has_ended(state) ? std::optional(std::max(loop_.unix_time(), record.submitted_at)) : std::nullopt;
  if (state == State::running) {
    record.failures_in_a_row = 0;
    loop_.spawn(advance(sweep));
  }
  save(sweep);
}

void Sweeps::keep_time(Sweep& sweep) const {
  const auto now = loop_.now();
  if (auto& timed_until = sweep.timed_until) sweep.record.seconds += now - std::exchange(*timed_until, now);
}

const SweepRecord& Sweeps::freshest(const SweepRecord& stored) const {
  const SweepPtr sweep = find(stored.id);
  if (sweep) keep_time(*sweep);
  return sweep ? sweep->record : stored;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

search::Outlook Sweeps::outlook(Sweep& sweep, int64_t more) const {
  keep_time(sweep);
  const auto running =
      std::ranges::count_if(sweep.active_trials, [&](RunId id) { return runs_.active().at(id)->attempt != nullptr; });
  return outlook_of(sweep.record, *sweep.config, sweep.study, running + more);
}

void Sweeps::save(const SweepPtr& sweep) {
  SweepRecord& record = sweep->record;
  keep_time(*sweep);
  if (record.state != State::running) sweep->timed_until.reset();
  sweep->deadline.cancel();
  if (const auto time = sweep->config->settings().time; time && sweep->timed_until && record.closing.empty()) {
    sweep->deadline.set(*time - record.seconds, [this, id = record.id] { close(find(id), Reason::time_limit); });
  }
  storage_.write([record](Database& database) { database.put(record); });
  for (SweepListener* listener : listeners_) listener->on_saved(sweep);
  runs_.changed.notify();
}

void Sweeps::close(const SweepPtr& sweep, const AnyReason& reason) {
  SweepRecord& record = sweep->record;
  record.closing = reason;

  const std::string message = why_it_ends(record, *sweep->config, sweep->study).message;
  // A signal would end a program before it had written its model.
  const bool lets_them_finish = sweep->spec.is_watched && reason != Reason::early_stopping;
  for (const RunId id : std::set(sweep->active_trials)) {
    const RunPtr run = runs_.active().at(id);
    if (run->record.attempts == 0) {
      runs_.move(run, Transition::stop, Reason::sweep_ended, message + " This had not started.");
    } else if (run->record.trial.is_set_aside) {
      if (!run->attempt) runs_.move(run, Transition::prune, Reason::pruned, message);
    } else if (run->attempt && run->record.best && can_wait(*run) && is_judged(*run) &&
               sweep->config->settings().sets_trials_aside()) {
      // If it leads, it is resumed to finish.
      set_aside(*run, message);
    } else if (!lets_them_finish) {
      run->record.trial.is_cut_short = true;
      Attempt::finish_early(runs_, run, message);
    }
  }
  save(sweep);
  loop_.spawn(advance(sweep));
}

void Sweeps::conclude(const SweepPtr& sweep) {
  if (const auto why = sweep->skipped_training.judge(true)) {
    move(sweep, State::failed, Reason::not_isolated, *why);
    return;
  }
  const Completion completion = completion_of(sweep->record, *sweep->config, sweep->study);
  move(sweep, completion.state, completion.reason, completion.message);
}

void Sweeps::on_changed(const Run& trial) {
  const SweepPtr sweep = sweep_of(trial);
  if (!sweep) return;
  sweep->has_resumable_trials = sweep->has_resumable_trials || trial.spec.abilities.saves;
  if (!trial.record.job.is_live) {
    sweep->trials_with_jobs.erase(trial.record.id);
  } else if (sweep->trials_with_jobs.insert(trial.record.id).second && sweep->record.state == State::running) {
    loop_.spawn(advance(sweep));
  }
}

void Sweeps::on_exited(Run& trial, const wire::Ended& ended) {
  RunRecord& run = trial.record;
  run.trial.unused = unused_keys(run, ended.program);
  if (const SweepPtr sweep = sweep_of(trial)) sweep->skipped_training.note_leftover(run.id, ended.leftover);
  // As for any pruned run, the epoch of its last report counts. A resume goes by the checkpoint.
  if (run.trial.is_set_aside && AnyReason(ended.reason) == Reason::pruned && std::exchange(run.batch, 0) > 0)
    ++run.epoch;
}

void Sweeps::on_moved(Run& trial) {
  trial.is_judged = is_judged(trial);
  if (trial.record.state == State::running && std::exchange(trial.record.trial.is_set_aside, false)) runs_.store(trial);
  const RunRecord& run = trial.record;
  const SweepPtr sweep = sweep_of(trial);
  if (!sweep) return;
  sweep->study.note(run);
  sweep->skipped_training.note_ending(run);
  if (is_active(run.state)) {
    sweep->active_trials.insert(run.id);
  } else {
    sweep->active_trials.erase(run.id);
  }
  SweepRecord& record = sweep->record;
  const bool stopped_itself =
      run.state == State::stopped && run.reason != Reason::user && run.reason != Reason::cancelled;
  const bool input_changed = run.state == State::failed && run.reason == Reason::input_changed;
  if (stopped_itself || input_changed) {
    record.suspended.push_back(run.id);
    save(sweep);
  }
  // A trial that was resumed by itself may have given it a winner.
  if (record.reason == Reason::no_score && sweep->is_settled()) conclude(sweep);
  if (record.state != State::running) return;
  if (run.state == State::running && !sweep->timed_until) {
    sweep->timed_until = loop_.now();
    save(sweep);
  }
  // What stops a trial before its first step, as a stop file does, would stop every other.
  if (stopped_itself && run.step == 0 && record.closing.empty()) {
    move(sweep, State::stopped, run.reason, run.message);
    return;
  }
  if (input_changed || run.reason == Reason::not_isolated || run.reason == Reason::unused_parameter) {
    move(sweep, State::failed, run.reason, fmt("Run {}: {}", label(run.id), run.message));
    return;
  }
  halt_if_faulty(sweep, run);
  loop_.spawn(advance(sweep));
}

void Sweeps::halt_if_faulty(const SweepPtr& sweep, const RunRecord& run) {
  if (run.state == State::completed || run.state == State::pruned) {
    const std::string unused = sweep->study.has_identical_repeats(run) ? "seed" : surely_unused_key(run);
    if (!unused.empty()) {
      const Completion failure = unused_parameter(unused);
      move(sweep, failure.state, failure.reason, failure.message);
      return;
    }
  }
  if (const auto why = sweep->skipped_training.judge(false)) {
    move(sweep, State::failed, Reason::not_isolated, *why);
    return;
  }
  int& failures = sweep->record.failures_in_a_row;
  const std::string fault = fault_of(run, sweep->config->settings(), sweep->study.monitor());
  if (fault.empty()) {
    if (run.state == State::completed || (run.state == State::pruned && !run.trial.is_set_aside)) failures = 0;
  } else if (++failures >= failures_that_halt) {
    move(sweep, State::failed, Reason::failures,
         fmt("{} trials in a row failed. The last, run {}: {}", failures_that_halt, label(run.id), fault));
  }
}

void Sweeps::on_removed(const Run& trial) {
  const SweepPtr sweep = sweep_of(trial);
  if (!sweep) return;
  const int64_t spent = sweep->study.spent().epochs;
  sweep->study.forget(trial.record);
  sweep->record.removed_epochs += spent - sweep->study.spent().epochs;
  if (!sweep->study.entries().contains(trial.record.trial.point))
    sweep->record.removed_points.push_back(
        sweep->config->point_of(trial.record.params, sweep->config->document().tree));
  save(sweep);
}

bool Sweeps::is_judged(const Run& trial) const {
  const SweepPtr sweep = sweep_of(trial);
  if (!sweep) return false;
  const SweepSettings& settings = sweep->config->settings();
  // A person who gives a trial more epochs wants to see them.
  return (settings.prunes() || settings.epochs) && trial.record.extensions == 0;
}

void Sweeps::on_reported(const Run& trial, const wire::Reported& reported) {
  const SweepPtr sweep = sweep_of(trial);
  if (!sweep) return;
  sweep->study.note(trial.record);
  if (!is_judged(trial) || sweep->is_loading) return;
  const SweepRecord& record = sweep->record;
  if (!reported.is_last && record.state == State::running && record.closing.empty() &&
      budget_spent(record, *sweep->config, sweep->study) == Reason::epoch_limit)
    close(sweep, Reason::epoch_limit);
  if (!sweep->config->settings().prunes()) return;

  const Study::Verdict verdict =
      sweep->study.judge(trial.record, reported.record, reported.is_last || trial.record.early_stop_requested,
                         can_wait(trial), outlook(*sweep, 0));
  if (verdict.message.empty()) return;
  for (const RunId id : std::set(sweep->active_trials)) {
    const RunPtr run = runs_.active().at(id);
    if (run->record.trial.point != trial.record.trial.point || !is_judged(*run)) continue;
    if (!run->attempt) {
      runs_.move(run, Transition::prune, Reason::pruned, verdict.message);
    } else if (verdict.may_go_on) {
      set_aside(*run, verdict.message);
    } else {
      run->attempt->tell("prune", {{"message", verdict.message}});
    }
  }
}

}  // namespace engine
