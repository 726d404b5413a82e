#include "supervisor/sweeps.hpp"

#include "supervisor/intake.hpp"
#include "supervisor/run_folder.hpp"
#include "supervisor/supervisor.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr int failures_that_halt = 5;

}  // namespace

SweepPtr Sweeps::find(SweepId id) const {
  const auto found = sweeps_.find(id);
  return found == sweeps_.end() ? nullptr : found->second;
}

bool Sweeps::any_running() const {
  return std::ranges::any_of(sweeps_, [](const auto& entry) { return !entry.second->is_settled(); });
}

Task<SweepPtr> Sweeps::load(SweepId id) {
  if (SweepPtr known = find(id)) co_return known;
  SweepPtr sweep;
  co_await supervisor_.read([&](Database& database) {
    if (auto record = database.sweep(id)) sweep = std::make_shared<Sweep>(std::move(*record), database.spec(id));
  });
  if (!sweep || sweeps_.contains(id)) co_return find(id);
  for (const auto& [run_id, run] : supervisor_.runs.active()) {
    if (run->record.sweep == id && is_active(run->record.state)) sweep->active_trials.insert(run_id);
  }
  co_return sweeps_[id] = sweep;
}

void Sweeps::add(const SweepPtr& sweep) {
  const Store::Together together(*supervisor_.store);
  sweeps_[sweep->record.id] = sweep;
  supervisor_.store->write([id = sweep->record.id, spec = sweep->spec](Database& database) { database.put(id, spec); });
  move(sweep, State::running, "", "");
}

void Sweeps::remove(SweepId id) {
  sweeps_.erase(id);
  supervisor_.store->write([id](Database& database) { database.remove(id); });
}

void Sweeps::move(const SweepPtr& sweep, State state, const std::string& reason, const std::string& message) {
  SweepRecord& record = sweep->record;
  record.state = state;
  record.reason = reason;
  record.message = message;
  record.ended_at = has_ended(state) ? std::optional(unix_time()) : std::nullopt;
  if (state == State::running) {
    record.failures_in_a_row = 0;
    supervisor_.loop.spawn(advance(sweep));
  }
  save(*sweep);
}

void Sweeps::save(const Sweep& sweep) {
  supervisor_.store->write([record = sweep.record](Database& database) { database.put(record); });
  supervisor_.server.publish({{"event", "sweep"}, {"sweep", control::to_public(sweep.record)}});
  supervisor_.changed.notify();
}

void Sweeps::on_trial_moved(const Run& trial) {
  const RunRecord& run = trial.record;
  const SweepPtr sweep = run.sweep ? find(*run.sweep) : nullptr;
  if (!sweep) return;
  if (is_active(run.state)) {
    sweep->active_trials.insert(run.id);
  } else {
    sweep->active_trials.erase(run.id);
  }
  SweepRecord& record = sweep->record;
  const bool stopped_itself = run.state == State::stopped && run.reason != "user";
  if (stopped_itself) {
    record.suspended.push_back(run.id);
    save(*sweep);
  }
  if (record.state != State::running) return;
  // What stops a trial before its first step, as a stop file does, would stop every other.
  if (stopped_itself && run.step == 0) {
    move(sweep, State::stopped, run.reason, run.message);
    return;
  }
  if (run.state == State::completed) record.failures_in_a_row = 0;
  // Divergence is a property of the point too, and neighbouring points in a grid often share it.
  if (run.state == State::failed && !is_infeasible(run.reason) && run.reason != "nan" &&
      ++record.failures_in_a_row >= failures_that_halt) {
    move(sweep, State::failed, "failures",
         fmt("{} trials in a row failed. The last, run {}: {}", failures_that_halt, label(run.id), run.message));
    return;
  }
  supervisor_.loop.spawn(advance(sweep));
}

bool Sweeps::wants_a_trial(const Sweep& sweep) const {
  const SweepRecord& record = sweep.record;
  if (record.state != State::running || record.trials_made >= record.trials_planned) return false;
  const auto* most = member(record.settings, "max_parallel").if_int64();
  if (most != nullptr && std::ssize(sweep.active_trials) >= *most) return false;
  return std::ranges::none_of(
      sweep.active_trials, [&](RunId id) { return supervisor_.runs.active().at(id)->record.state == State::queued; });
}

Task<> Sweeps::advance(SweepPtr sweep) {
  if (std::exchange(sweep->making_a_trial, true)) co_return;
  try {
    while (wants_a_trial(*sweep)) co_await make_trial(sweep);
  } catch (const std::exception& error) {
    move(sweep, State::failed, "error", fmt("Its next trial could not be made: {}", error.what()));
  }
  sweep->making_a_trial = false;
  const SweepRecord& record = sweep->record;
  if (record.state == State::running && record.trials_made >= record.trials_planned && sweep->active_trials.empty()) {
    move(sweep, State::completed, "finished", "");
  }
  supervisor_.changed.notify();
  supervisor_.dispatcher.plan_soon();
}

Task<> Sweeps::make_trial(SweepPtr sweep) {
  SweepRecord& record = sweep->record;
  const auto& grid = sweep->grid;
  if (!grid) throw std::logic_error("it has not been resumed");
  const Grid::Point point = grid->point(record.trials_made);
  RunSpec spec = make_spec(point.document, sweep->spec.plugins, sweep->descriptions, sweep->spec.data_shapes,
                           sweep->spec.submitter);
  const RunPtr trial = co_await create_run(supervisor_, std::move(spec), sweep->environment, record.submission);
  if (record.state != State::running) {
    co_await supervisor_.loop.offload([&] { remove_folder(trial->record); });
    co_return;
  }
  trial->record.sweep = record.id;
  trial->record.params = point.params;
  ++record.trials_made;
  sweep->active_trials.insert(trial->record.id);
  // In one commit, or a crash between the two would run a point twice or never.
  const Store::Together together(*supervisor_.store);
  supervisor_.runs.add(trial);
  save(*sweep);
}

}  // namespace engine
