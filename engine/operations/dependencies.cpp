#include "operations/dependencies.hpp"

#include "study/grid_order.hpp"
#include "submission/kept_weights.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

bool is_waiting(const Target& one) {
  return one.run ? one.prerequisites().are_awaited && one.state() == State::queued : one.sweep->is_waiting();
}

std::string title_of(const Target& one) { return fmt("{} ({})", one.id(), one.name()); }

/// All that a command could change while it is being checked.
json::value settings_of(const Target& one) { return one.run ? encode(one.run->spec) : encode(one.sweep->spec); }

std::string why_blocked(const Target& waiter, const Target& other) {
  if (is_active(other.state())) return fmt("It waits for {}, which cannot start either.", title_of(other));
  const std::string state = label(other.state());
  return fmt("It waits for {}, which {} {}. It goes on if that is resumed and completes; `engine stop {}` gives it up.",
             title_of(other), state == "failed" ? "has" : "is", state, waiter.id());
}

}  // namespace

void Dependencies::on_changed(const Run& run) {
  const std::string id = label(run.record.id);
  if (run.record.prerequisites.are_awaited && run.record.state == State::queued)
    waiters_[id] = {runs_.active().at(run.record.id), nullptr};
  if (waiters_.contains(id) || awaited_.contains(id)) review_soon();
}

void Dependencies::on_saved(const SweepPtr& sweep) {
  const std::string id = label(sweep->record.id);
  if (sweep->is_waiting()) waiters_[id] = {nullptr, sweep};
  if (waiters_.contains(id) || awaited_.contains(id)) review_soon();
}

std::vector<std::string> Dependencies::waiting_for(const std::string& id) const {
  std::vector<std::string> ids;
  for (const auto& [its_id, waiter] : waiters_) {
    if (is_waiting(waiter) && std::ranges::count(waiter.prerequisites().all, id, &Prerequisite::id) > 0)
      ids.push_back(its_id);
  }
  return ids;
}

void Dependencies::review_soon() {
  is_due_ = true;
  if (!std::exchange(is_reviewing_, true)) loop_.spawn(review_all());
}

Task<> Dependencies::review_all() {
  while (std::exchange(is_due_, false)) {
    for (const auto& [id, waiter] : std::map(waiters_)) {
      try {
        if (!being_released_.contains(id)) co_await review(waiter);
      } catch (const std::exception& error) {
        fail(waiter, error.what());
      }
    }
  }
  std::erase_if(waiters_, [](const auto& entry) { return !is_waiting(entry.second); });
  std::set<std::string> needed;
  for (const auto& [id, waiter] : waiters_) {
    for (const Prerequisite& one : waiter.prerequisites().all) needed.insert(one.id);
  }
  std::erase_if(awaited_, [&](const auto& entry) { return !needed.contains(entry.first); });
  is_reviewing_ = false;
}

Task<> Dependencies::review(Target waiter) {
  const std::vector<Prerequisite> all = waiter.prerequisites().all;
  for (const Prerequisite& one : all) {
    // An import loads a sweep anew.
    const auto is_current = [&](const Target& held) {
      return !held.sweep || sweeps_.find(held.sweep->record.id) == held.sweep;
    };
    if (!is_waiting(waiter) || (awaited_.contains(one.id) && is_current(awaited_.at(one.id)))) continue;
    const auto found = co_await lookup_.by_id(one.id);
    if (!found) throw std::runtime_error(fmt("{}, which it waits for, has been removed.", one.name));
    awaited_[one.id] = *found;
  }
  if (!is_waiting(waiter)) co_return;
  std::vector<std::string> unfinished;
  for (const Prerequisite& one : all) {
    const Target& other = awaited_.at(one.id);
    if (other.state() == State::completed) continue;
    if (const auto blocked_by = is_active(other.state()) ? other.prerequisites().blocked_by : other.state()) {
      explain(waiter, why_blocked(waiter, other), blocked_by);
      co_return;
    }
    unfinished.push_back(title_of(other));
  }
  if (!unfinished.empty()) {
    explain(waiter,
            fmt("It starts when {} {} completed.", join(unfinished, " and "), unfinished.size() == 1 ? "has" : "have"),
            std::nullopt);
  } else if (is_ready(waiter)) {
    explain(waiter, "It is being checked, now that what it waited for has completed.", std::nullopt);
    being_released_.insert(waiter.id());
    loop_.spawn(release(waiter));
  }
}

void Dependencies::explain(const Target& waiter, const std::string& message, std::optional<State> blocked_by) {
  const auto changes = [&](auto& record) {
    record.reason = Reason::waiting_for_runs;
    const bool was_alike = std::exchange(record.prerequisites.blocked_by, blocked_by) == blocked_by;
    return std::exchange(record.message, message) != message || !was_alike;
  };
  if (waiter.run && changes(waiter.run->record)) runs_.save(waiter.run);
  if (waiter.sweep && changes(waiter.sweep->record)) sweeps_.save(waiter.sweep);
}

void Dependencies::fail(const Target& waiter, const std::string& message) {
  if (!is_waiting(waiter)) return;
  if (waiter.run) runs_.move(waiter.run, Transition::fail, Reason::error, "It could not start: " + message);
  if (waiter.sweep) sweeps_.move(waiter.sweep, State::failed, Reason::error, "It could not start: " + message);
}

bool Dependencies::is_ready(const Target& waiter) const {
  const auto has_completed = [&](const Prerequisite& one) {
    return awaited_.contains(one.id) && awaited_.at(one.id).state() == State::completed;
  };
  return is_waiting(waiter) && !dispatcher_.is_closed &&
         (waiter.run ? waiter.run->environment : waiter.sweep->environment) &&
         std::ranges::all_of(waiter.prerequisites().all, has_completed);
}

Task<> Dependencies::release(Target waiter) {
  std::set<fs::path> kept;
  try {
    while (waiter.sweep && waiter.sweep->making_a_trial) co_await runs_.changed.wait();
    const json::value settings = settings_of(waiter);
    if (is_ready(waiter)) {
      CheckedFile file = co_await check_again(waiter);
      const fs::path folder =
          waiter.run ? fs::path(waiter.run->record.dir).parent_path() : runs_.parent_folder(file.spec);
      co_await loop_.offload([&] { keep_initial_weights(file, folder, kept); });
      if (is_ready(waiter) && !file.prerequisites.are_awaited &&
          dump_json(settings) == dump_json(settings_of(waiter))) {
        kept.clear();
        co_await let_go(waiter, std::move(file));
      }
    }
  } catch (const std::exception& error) {
    if (is_ready(waiter)) fail(waiter, error.what());
  }
  being_released_.erase(waiter.id());
  review_soon();
  co_await release_kept(loop_, storage_, kept);
}

/// With the files that it has waited for, and its data as that now is.
Task<CheckedFile> Dependencies::check_again(Target waiter) {
  Precedent precedent = precedent_of(waiter);
  const control::Caller caller{precedent.submitter.directory,
                               waiter.run ? *waiter.run->environment : *waiter.sweep->environment,
                               precedent.submitter.umask};
  const std::optional<Inference> inference = waiter.run ? waiter.run->spec.inference : std::nullopt;
  if (!inference) co_return co_await checker_.check_kept(std::move(precedent), caller, nullptr);

  InferenceOrder order{.inference = *inference, .names = precedent.names};
  order.inference.deferred.reset();
  const DeferredInference deferred = inference->deferred.value_or(DeferredInference{});
  if (inference->deferred) {
    order.runs = {waiter.prerequisites().all.front().id};
    order.weights = deferred.weights;
    order.assignments = deferred.assignments;
  } else {
    order.experiments = {precedent.document};
  }
  auto files = co_await checker_.check_inference(order, caller, nullptr);
  if (deferred.repeat >= files.size())
    throw std::runtime_error(fmt("only {} of the best point's runs completed.", files.size()));
  co_return std::move(files[deferred.repeat]);
}

Task<> Dependencies::let_go(Target waiter, CheckedFile file) {
  auto together = storage_.one_commit();
  waiter.prerequisites().are_awaited = false;
  if (const SweepPtr& sweep = waiter.sweep) {
    sweep->record.fingerprint = file.fingerprint;
    sweep->record.goes_longest_first = runs_whole_grid(*file.sweep);
    sweep->spec.data_shapes = file.data_shapes;
    sweep->spec.submitter = file.spec.submitter;
    sweep->spec.lessons = file.lessons;
    sweep->config = file.sweep;
    sweep->study = Study(file.sweep, file.lessons);
    sweeps_.rebudget(sweep, file.sweep);
    sweeps_.move(sweep, State::running, {}, "");
    co_return;
  }
  const RunPtr& run = waiter.run;
  file.spec.submitter.environment = run->spec.submitter.environment;
  run->spec = std::move(file.spec);
  run->resources = resources_of(run->spec.experiment);
  run->record.fingerprint = file.fingerprint;
  run->record.reason = {};
  run->record.message.clear();
  runs_.save_spec(*run);
  runs_.note(*run, "queued", "What it waited for has completed.");
  runs_.save(run);
  together.unlock();
  co_await runs_.write_experiment(*run);
}

}  // namespace engine
