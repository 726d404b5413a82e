// How a sweep comes by its next trial: a new one, or a pruned one that goes on.

#include "run/error.hpp"
#include "runs/attempt.hpp"
#include "runs/spec.hpp"
#include "study/budget.hpp"
#include "study/grid_order.hpp"
#include "sweeps/sweeps.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// For a point whose keys do not go together. It has no folder, and is never started.
RunPtr invalid_run(RunId id, double now, const SweepRecord& sweep, const std::string& message) {
  auto run = std::make_shared<Run>();
  run->record = {.id = id,
                 .name = sweep.name,
                 .submission = sweep.submission,
                 .state = State::failed,
                 .reason = Reason::invalid,
                 .message = message,
                 .submitted_at = now,
                 .ended_at = now};
  return run;
}

}  // namespace

bool Sweeps::has_room(const Sweep& sweep) const {
  const SweepRecord& record = sweep.record;
  if (record.state != State::running || !record.closing.empty() || sweep.is_waiting()) return false;
  const auto most = sweep.config->settings().max_parallel;
  if (most && std::ssize(sweep.active_trials) >= *most) return false;
  // One that waits in Slurm's queue has been placed, as far as the engine can place it.
  return std::ranges::none_of(sweep.active_trials, [&](RunId id) {
    const RunRecord& trial = runs_.active().at(id)->record;
    return trial.state == State::queued && !trial.job.is_live;
  });
}

Task<> Sweeps::advance(SweepPtr sweep) {
  if (std::exchange(sweep->making_a_trial, true)) co_return;
  const SweepRecord& record = sweep->record;
  try {
    while (record.state == State::running) {
      const Study& study = sweep->study;
      if (const AnyReason spent = budget_spent(record, *sweep->config, study); !spent.empty() && record.closing.empty())
        close(sweep, spent);
      const bool has_a_place = has_room(*sweep);
      auto waiting =
          has_a_place && sweep->config->settings().promotes ? study.next_to_resume(outlook(*sweep, 1)) : std::nullopt;
      if (has_a_place && !study.cut_short().empty()) waiting = *study.cut_short().begin();
      if (!waiting && has_a_place && has_runs_left(record, *sweep->config, study)) {
        co_await make_trial(sweep);
        continue;
      }
      // Had it not been made to wait, it would have been among those that finish.
      if (!waiting && sweep->active_trials.empty()) waiting = study.waiting_leader();
      if (!waiting) break;
      co_await resume_trial(sweep, *waiting);
    }
  } catch (const std::exception& error) {
    move(sweep, State::failed, Reason::error, fmt("Its next trial could not be made: {}", error.what()));
  }
  sweep->making_a_trial = false;
  if (record.state == State::running && sweep->active_trials.empty() && !sweep->is_waiting()) conclude(sweep);
  runs_.changed.notify();
}

Task<> Sweeps::resume_trial(SweepPtr sweep, RunId id) {
  const RunPtr run = co_await runs_.load(id);
  if (!run) throw std::runtime_error(fmt("run {} is missing from the database.", label(id)));
  if (run->removed || !after(run->record.state, Transition::extend) || sweep->record.state != State::running) co_return;
  if (run->record.state == State::pruned && !run->record.trial.is_set_aside) {
    // A person has stopped it as it waited.
    sweep->study.note(run->record);
    co_return;
  }
  const auto together = storage_.one_commit();
  const bool is_reopened = run->record.state == State::completed;
  run->record.trial.reopenings += is_reopened ? 1 : 0;
  run->record.trial.is_cut_short = !sweep->record.closing.empty();
  run->record.trial.is_set_aside = !is_reopened;
  run->environment = sweep->environment;
  run->spec.submitter.environment = sweep->spec.submitter.environment;
  run->spec.submitter.visible_devices = sweep->spec.submitter.visible_devices;
  runs_.save_spec(*run);
  runs_.move(run, Transition::extend, {},
             is_reopened ? "Resumed: its sweep has more to spend." : "Resumed: it now ranks well enough to go on.");
  if (!sweep->record.closing.empty())
    Attempt::finish_early(runs_, run, why_it_ends(sweep->record, *sweep->config, sweep->study).message);
}

Task<> Sweeps::make_trial(SweepPtr sweep) {
  SweepRecord& record = sweep->record;
  const auto config = sweep->config;
  const bool is_repeat = owes_a_repeat(record, *config, sweep->study);
  search::Point point = record.last_point;
  const json::object* start = is_repeat ? nullptr : next_start(record, *config);
  if (!is_repeat) {
    const auto choose = sweep->study.chooser(
        record.points_made, record.last_point,
        record.goes_longest_first ? longest_first(sweep->config->axes()) : std::vector<search::Lead>{});
    if (search::learns(config->settings().method)) {
      co_await loop_.offload([&] { point = choose(); });
    } else {
      point = choose();
    }
  }
  if (start != nullptr) point = config->start_at(*start, point);
  if (start != nullptr && sweep->study.has_tried(point)) {
    record.started_from.push_back(*start);
    record.points_planned = points_planned(record, *config, sweep->study);
    save(sweep);
    co_return;
  }
  const int64_t repeat = is_repeat ? record.repeats_made : 0;
  RunSpec spec;
  RunPtr trial;
  try {
    Document experiment = config->experiment_at(point, repeat);
    experiment.has_checked_paths = true;
    spec =
        make_spec(experiment, sweep->spec.plugins, sweep->descriptions, sweep->spec.data_shapes, sweep->spec.submitter);
  } catch (const UsageError& error) {
    trial = invalid_run(RunId{++runs_.last_id}, loop_.unix_time(), record, error.what());
  }
  if (!trial) trial = co_await runs_.create(std::move(spec), sweep->environment, record.submission);
  if (!has_room(*sweep) || !has_runs_left(record, *sweep->config, sweep->study) ||
      is_repeat != owes_a_repeat(record, *config, sweep->study)) {
    co_await runs_.remove_folder(trial->record);
    co_return;
  }
  record.points_made += is_repeat ? 0 : 1;
  record.repeats_made = repeat + 1;
  record.last_point = point;
  RunRecord& run = trial->record;
  run.sweep = record.id;
  run.params = config->params_of(point);
  // The hashes are of the one point that was checked.
  const auto is_of_data = [](const auto& param) { return split(param.key(), '.').front() == "data"; };
  if (std::ranges::any_of(run.params, is_of_data)) trial->spec.provenance["inputs"] = nullptr;
  run.trial = {.point = record.points_made, .is_spared = start != nullptr || search::is_spared(record.points_made)};
  if (start != nullptr) record.started_from.push_back(*start);
  if (config->settings().repeats > 1) decode(member(trial->spec.experiment, "seed"), run.trial.seed);
  sweep->study.mark_tried(point);
  record.points_planned = points_planned(record, *sweep->config, sweep->study);
  sweep->study.note(run);
  if (is_active(run.state)) sweep->active_trials.insert(run.id);
  {
    // In one commit, or a crash between the two would run a point twice or never.
    const auto together = storage_.one_commit();
    runs_.add(trial);
    save(sweep);
  }
  // A long stretch of invalid points must not keep commands waiting.
  if (!is_active(run.state)) co_await loop_.sleep(Seconds(0));
}

}  // namespace engine
