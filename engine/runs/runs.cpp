#include "runs/runs.hpp"

#include "store/holdings.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {

Runs::~Runs() {
  // A run and its attempt hold each other.
  for (const auto& [id, run] : active_) run->attempt.reset();
}

RunPtr Runs::find(RunId id) const {
  const auto found = in_use_.find(id);
  return found == in_use_.end() ? nullptr : found->second.lock();
}

const RunRecord& Runs::freshest(const RunRecord& stored) const {
  const auto found = active_.find(stored.id);
  return found == active_.end() ? stored : found->second->record;
}

Task<RunPtr> Runs::load(RunId id) {
  if (RunPtr known = find(id)) co_return known;
  const auto pin = loading_.emplace(id, nullptr);
  RunPtr run;
  std::exception_ptr failure;
  try {
    co_await storage_.read([&](Database& database) {
      if (auto record = database.run(id)) run = std::make_shared<Run>(std::move(*record), database.spec(id));
    });
  } catch (...) {
    failure = std::current_exception();
  }
  const RunPtr known = find(id);
  loading_.erase(pin);
  if (failure) std::rethrow_exception(failure);
  if (known || !run) co_return known;
  if (!run->spec.experiment.empty()) run->resources = resources_of(run->spec.experiment);
  track(run);
  co_return run;
}

void Runs::track(const RunPtr& run) {
  const RunId id = run->record.id;
  // Now and then, so that it costs little for each run.
  if (in_use_.size() > (2 * active_.size()) + 64 && number(id) % 64 == 0)
    std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
  in_use_[id] = run;
  for (auto [pin, end] = loading_.equal_range(id); pin != end; ++pin) pin->second = run;
  if (run->is_settled()) {
    active_.erase(id);
  } else {
    active_[id] = run;
  }
}

Task<RunPtr> Runs::create(RunSpec spec, std::shared_ptr<const Environment> environment, int64_t submission) {
  auto run = std::make_shared<Run>(RunRecord{}, std::move(spec));
  const json::object& experiment = run->spec.experiment;
  run->resources = resources_of(experiment);
  run->environment = std::move(environment);
  RunRecord& record = run->record;
  record.id = RunId{++last_id};
  if (run->spec.inference) record.kind = run->spec.inference->kind();
  record.name = text_of(member(experiment, "name"));
  if (experiment.contains("tags")) decode(member(experiment, "tags"), record.tags);
  record.note = text_of(member(experiment, "note"));
  decode(value_at(experiment, "fit.epochs"), record.epochs);
  decode(value_at(experiment, "fit.max_steps"), record.max_steps);
  if (run->spec.is_probe) record.kind = "profile";
  record.submission = submission;
  record.submitted_at = loop_.unix_time();

  const fs::path parent = parent_folder(run->spec);
  co_await loop_.offload([&] { folders_.create(parent, record, run->spec); });
  co_return run;
}

fs::path Runs::parent_folder(const RunSpec& spec) const {
  if (const fs::path own = text_of(member(spec.experiment, "runs_dir")); !own.empty()) return own;
  return config_.runs_dir.empty() ? fs::path(spec.submitter.directory) / "runs" : fs::path(config_.runs_dir);
}

Task<> Runs::remove_folder(RunRecord record) {
  return loop_.offload([this, gone = std::move(record)] { folders_.remove(gone); });
}

Task<> Runs::write_experiment(const Run& run) {
  return loop_.offload([this, record = run.record, spec = run.spec] { folders_.write_experiment(record, spec); });
}

void Runs::add(const RunPtr& run) {
  const auto together = storage_.one_commit();
  save_spec(*run);
  save(run);
  note(*run, label(run->record.state), run->record.message);
}

void Runs::remove(const RunPtr& run) {
  const RunId id = run->record.id;
  in_use_.erase(id);
  storage_.write([id](Database& database) { database.remove(id); });
  emit(&RunListener::on_removed, *run);
  run->removed = true;
}

void Runs::move(const RunPtr& run, Transition transition, const AnyReason& reason, const std::string& message) {
  RunRecord& record = run->record;
  if (run->removed) throw std::runtime_error(fmt("run {} has been removed.", label(record.id)));
  const auto next = after(record.state, transition);
  if (!next) throw std::runtime_error(fmt("run {} is {} now.", label(record.id), label(record.state)));
  // With whatever its sweep makes of it.
  const auto together = one_commit();
  record.state = *next;
  record.reason = reason;
  record.message = message;
  record.ended_at.reset();
  record.prerequisites.blocked_by.reset();
  // The clock may have been set back.
  if (has_ended(*next)) record.ended_at = std::max(loop_.unix_time(), record.started_at.value_or(record.submitted_at));
  if (!is_active(*next)) run->environment.reset();
  if (transition != Transition::start) note(*run, label(*next), message.empty() ? reason.word() : message);
  save(run);
  emit(&RunListener::on_moved, *run);
}

void Runs::save(const RunPtr& run) {
  run->record.can_resume = run->spec.abilities.saves && !run->record.is_cleaned;
  track(run);
  const auto together = one_commit();
  store(*run);
  if (run->record.attempts > 0)
    storage_.write([record = run->record, now = loop_.unix_time()](Database& database) {
      holdings::note(database.sqlite(), record, now);
    });
  emit(&RunListener::on_changed, *run);
  changed.notify();
}

void Runs::save_spec(const Run& run) {
  storage_.write([id = run.record.id, spec = run.spec](Database& database) { database.put(id, spec); });
}

void Runs::note(const Run& run, const std::string& kind, const std::string& message) {
  storage_.write([id = run.record.id, event = RunEvent{loop_.unix_time(), kind, message, run.record.step}](
                     Database& database) { database.put(id, event); });
}

void Runs::explain_wait(Run& run, Reason reason, const std::string& message) {
  RunRecord& record = run.record;
  // It keeps the reason for which it left, which says more than "waiting".
  const Reason shown = record.reason == Reason::preempted ? Reason::preempted : reason;
  if (record.reason == shown && record.message == message) return;
  record.reason = shown;
  record.message = message;
  emit(&RunListener::on_waiting, run);
}

}  // namespace engine
