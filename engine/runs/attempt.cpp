#include "runs/attempt.hpp"

#include "run/folder.hpp"
#include "runs/spec.hpp"
#include "store/curves.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// A run over its memory is a danger to its neighbours, so it gets less time than one that a person stops.
constexpr Seconds eviction_grace{2};
// The log has them all.
constexpr int most_events = 1000;
constexpr int64_t messages_in_a_journal = 1000;

void add_metrics(RunRecord& record, const EpochRecord& report) {
  for (const auto& [name, value] : report.metrics) record.metrics[name] = value;
}

}  // namespace

Attempt::Attempt(Runs& runs, const RunPtr& run, std::unique_ptr<ResourceLease> lease)
    : runs_(runs), run_(run), lease_(std::move(lease)), grace_(runs.loop_), answered_(runs.loop_) {}

void Attempt::start(Runs& runs, const RunPtr& run, std::unique_ptr<ResourceLease> lease) {
  const auto self = run->attempt = std::make_shared<Attempt>(runs, run, std::move(lease));
  RunRecord& record = run->record;
  ++record.attempts;
  record.warning.clear();
  record.was_killed = false;
  record.heard = 0;
  record.started_at = record.started_at.value_or(std::max(runs.loop_.unix_time(), record.submitted_at));

  record.devices = self->lease_->devices();
  runs.move(run, Transition::start, {}, "");
  runs.note(*run, "running", fmt("Attempt {}, {}.", record.attempts, self->lease_->description()));
  if (record.attempts > 1 && record.step > 0 && !run->spec.abilities.saves)
    runs.note(*run, "restarted", "It cannot resume, so it starts again from the beginning.");
  try {
    self->worker_ = self->lease_->launch(self->job(), self->events());
  } catch (const std::exception& error) {
    self->events().exited({std::nullopt, fmt("could not be started: {}", error.what())});
  }
  if (record.early_stop_requested) self->tell("early-stop", {{"message", ""}});
}

void Attempt::adopt(Runs& runs, const RunPtr& run, std::unique_ptr<ResourceLease> lease) {
  const auto self = run->attempt = std::make_shared<Attempt>(runs, run, std::move(lease));
  self->is_rejoining_ = true;
  self->backlog_.emplace();
  // The worker may yet answer the last supervisor's commands.
  self->last_ticket_ = static_cast<int64_t>(runs.loop_.unix_time() * 1e6);
  self->worker_ = self->lease_->adopt(self->events());
  if (const auto cause = run->record.stop_cause) self->ask_to_stop(*cause);
  if (run->record.early_stop_requested) self->tell("early-stop", {{"message", ""}});
}

WorkerEvents Attempt::events() {
  const auto self = shared_from_this();
  return {[self](int pid) { self->on_started(pid); },
          [self](wire::FromWorker&& message) {
            if (self->backlog_ && !std::holds_alternative<wire::Rejoined>(message)) {
              self->backlog_->emplace_back(
                  [attempt = self.get(), held = std::move(message)]() mutable { attempt->hear(std::move(held)); });
            } else {
              self->hear(std::move(message));
            }
          },
          [self](const Exit& exit) {
            self->exited_ = true;
            self->is_rejoining_ = false;
            const auto end = [attempt = self.get(), exit] {
              attempt->runs_.loop_.spawn(conclude(attempt->shared_from_this(), exit));
            };
            self->backlog_ ? self->backlog_->push_back(end) : end();
          }};
}

void Attempt::catch_up() {
  for (const auto& act : std::exchange(backlog_, {}).value_or(std::vector<std::function<void()>>{})) act();
}

void Attempt::hear(wire::FromWorker&& message) {
  const int64_t* serial = wire::serial_of(message);
  if (serial != nullptr && *serial <= run_->record.heard) return;
  // The count and what it counts go together, or the next supervisor would miss a message or take it in twice.
  const auto together = runs_.one_commit();
  if (serial != nullptr) run_->record.heard = *serial;
  std::visit([this](const auto& typed) { on(typed); }, std::move(message));
  if (serial != nullptr && run_->record.heard % messages_in_a_journal == 0)
    runs_.loop_.spawn(shorten_journal(shared_from_this()));
}

Task<> Attempt::shorten_journal(std::shared_ptr<Attempt> self) {
  const int64_t heard = self->run_->record.heard;
  if (co_await self->runs_.storage_.try_to_commit()) self->send(wire::Stored{heard});
}

Task<> Attempt::open_when_stored(std::shared_ptr<Attempt> self) {
  // Or the next supervisor would not know of this worker, and would start another. A full disk holds up no run.
  co_await self->runs_.storage_.try_to_commit();
  co_await self->lease_->await_room();
  self->worker_->open();
}

void Attempt::finish_early(Runs& runs, const RunPtr& run, const std::string& message) {
  run->record.early_stop_requested = true;
  if (run->attempt) run->attempt->tell("early-stop", {{"message", message}});
  runs.note(*run, "early-stop", "Asked to finish at the end of the epoch.");
  runs.save(run);
}

wire::Job Attempt::job() const {
  const RunRecord& record = run_->record;
  wire::Job job = job_for(run_->spec, {});
  job.log = fs::path(record.dir) / folder::log;
  job.grace = runs_.config_.stop_grace;
  job.run = record.id;
  job.run_dir = record.dir;
  job.token = record.token;
  job.attempt = record.attempts;
  job.extensions = record.extensions + record.trial.reopenings;
  job.live_keys = run_->spec.live_keys;
  job.changes = record.changes;
  for (const auto& param : record.params) job.swept_keys.emplace_back(param.key());
  job.is_judged = run_->is_judged;
  job.is_probe = run_->spec.is_probe;
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"})
    job.environment[name] = std::to_string(run_->resources.threads);
  return job;
}

void Attempt::send(const wire::ToWorker& message) {
  if (worker_ && !exited_) worker_->send(message);
}

void Attempt::ask_to_stop(const StopCause& stop_cause) {
  if (exit_report_.stop_cause && exit_report_.stop_cause->kind >= stop_cause.kind) return;
  run_->record.stop_cause = exit_report_.stop_cause = stop_cause;
  const bool sets_aside = stop_cause.kind == StopCause::Kind::set_aside;
  if (sets_aside) run_->record.trial.is_set_aside = true;
  send(wire::Command{.name = sets_aside || stop_cause.kind == StopCause::Kind::stop ? "stop" : "pause",
                     .arguments = {{"reason", stop_cause.reason.word()}, {"message", stop_cause.message}},
                     .cause = stop_cause});
  runs_.store(*run_);
  if (!grace_.is_set()) allow(wire::grace_period(runs_.config_.stop_grace, run_->record.step_time) + time_needed_);
}

void Attempt::evict(Footprint excess) {
  if (is_leaving()) return;
  lease_->note_eviction(excess);
  allow(wire::grace_period(std::min(eviction_grace, runs_.config_.stop_grace), run_->record.step_time) +
        (run_->spec.abilities.saves ? time_needed_ : Seconds(0)));
  ask_to_stop({StopCause::Kind::evict, Reason::evicted, "It holds more memory than it can be given."});
}

void Attempt::allow(Seconds period) {
  if (grace_.is_set() && grace_.remaining() >= period) return;
  grace_.set(period, [this, period] {
    if (!exited_ && !exit_report_.ended) run_->record.was_killed = true;
    kill(fmt("It did not stop within its grace period of {}, and was killed.", human(period)));
  });
}

void Attempt::kill(const std::string& because) {
  if (!worker_ || exited_) return;
  exit_report_.killed_because = because;
  runs_.loop_.spawn(kill_when_stored(shared_from_this()));
}

Task<> Attempt::kill_when_stored(std::shared_ptr<Attempt> self) {
  // Or the next supervisor would not know why, and would take it for a crash.
  co_await self->runs_.storage_.try_to_commit();
  if (!self->exited_) self->worker_->kill();
}

Task<std::optional<std::string>> Attempt::command(std::string name, json::object arguments, int64_t change) {
  const auto self = shared_from_this();
  const int64_t ticket = ++last_ticket_;
  send(wire::Command{ticket, std::move(name), std::move(arguments), change});
  while (!answers_.contains(ticket) && run_->attempt == self) co_await answered_.wait();
  const auto answer = answers_.extract(ticket);
  co_return answer ? std::optional(answer.mapped()) : std::nullopt;
}

void Attempt::on_started(int pid) {
  lease_->on_started(pid);
  runs_.save(run_);
  runs_.loop_.spawn(open_when_stored(shared_from_this()));
}

void Attempt::on(const wire::Rejoined& rejoined) {
  is_rejoining_ = false;
  lease_->on(rejoined);
  runs_.note(*run_, "adopted", "A new supervisor has taken it over.");
}

void Attempt::on(const wire::Measured& measured) {
  if (!measured.is_repeated || !run_->record.memory.measurement.is_done) lease_->on(measured);
}

void Attempt::on(const wire::Provenance& actual) {
  json::object& provenance = run_->spec.provenance;
  for (const auto& [path, hash] : actual.inputs) {
    if (!provenance["inputs"].is_object()) provenance["inputs"].emplace_object();
    provenance["inputs"].get_object()[path] = hash;
  }
  if (actual.code) {
    const bool has_changed = text_of(member(provenance["code"], "hash")) != actual.code->hash;
    // The commit, too, was that of the submission.
    if (has_changed) provenance["git"] = nullptr;
    provenance["code"] = provenance_of(*actual.code);
  }
  runs_.save_spec(*run_);
}

void Attempt::on(const wire::Started& started) {
  RunRecord& record = run_->record;
  if (record.attempts == 1) return;
  if (record.epoch > 0 && started.epochs_done == 0 && started.history.empty() && run_->spec.abilities.saves)
    runs_.note(*run_, "restarted", "It had no checkpoint, so it starts again from the beginning.");
  record.epoch = started.epochs_done;
  record.extra_reports = started.history.empty() ? 0 : started.history.back().extra;
  record.metrics.clear();
  record.summary.clear();
  record.logged = started.logged;
  for (const EpochRecord& report : started.history) add_metrics(record, report);
  record.take(started.score);
  runs_.storage_.write([id = record.id, history = started.history, logged = started.logged](Database& database) {
    database.replace_epochs(id, history);
    curves::forget_steps_after(database.sqlite(), id, logged);
  });
  runs_.save(run_);
}

void Attempt::on(const wire::Progress& progress) {
  RunRecord& record = run_->record;
  record.step = progress.step;
  record.batch = progress.batch;
  record.steps_per_epoch = progress.steps_per_epoch;
  record.seconds = progress.seconds;
  if (progress.step_time > Seconds(0)) record.step_time = progress.step_time;
  record.epochs = progress.epochs;
  if (std::exchange(record.warning, progress.warning).empty() != progress.warning.empty()) runs_.save(run_);
  // Its first word says where the last checkpoint stood.
  if (!std::exchange(has_progressed_, true) && std::exchange(run_->resumed_at_step, progress.step) != progress.step)
    run_->setbacks = 0;
  if (progress.saves && !std::exchange(run_->spec.abilities.saves, true)) {
    runs_.save_spec(*run_);
    runs_.save(run_);
  }
  lease_->on(progress);
  runs_.emit(&RunListener::on_progress, *run_, progress);
}

void Attempt::on(const wire::Reported& reported) {
  RunRecord& record = run_->record;
  const EpochRecord& report = reported.record;
  record.epoch = reported.epochs_done;
  record.step = report.step;
  if (record.epoch >= report.epoch) record.batch = 0;
  record.extra_reports = report.extra;
  add_metrics(record, report);
  record.take(reported.score);
  if (record.best && record.best->number() == report.number()) record.former_best.reset();
  runs_.storage_.write([id = record.id, report](Database& database) { database.put(id, report); });
  runs_.store(*run_);
  runs_.emit(&RunListener::on_reported, *run_, reported);
  if (reported.awaits_verdict) send(wire::Judged{reported.serial});
}

void Attempt::on(const wire::Logged& logged) {
  run_->record.logged = logged.after + std::ssize(logged.rows);
  runs_.storage_.write([id = run_->record.id, logged](Database& database) {
    curves::put_steps(database.sqlite(), id, logged.after, logged.rows);
  });
}

void Attempt::on(const wire::Learnt& learnt) {
  RunSpec& spec = run_->spec;
  if (learnt.started) run_->record.program_start = *learnt.started;
  if (learnt.settings) spec.script_settings = *learnt.settings;
  if (const auto& attached = learnt.attached) {
    run_->record.attached = attached;
    spec.abilities.saves = attached->resumes;
    spec.abilities.resumes_exactly = attached->resumes_exactly;
    if (attached->takes_rate && std::ranges::count(spec.live_keys, "optimizer.learning_rate") == 0)
      spec.live_keys.emplace_back("optimizer.learning_rate");
  }
  if (learnt.settings || learnt.attached) runs_.save_spec(*run_);
  runs_.save(run_);
}

void Attempt::on(const wire::Happened& happened) {
  if (++events_noted_ > most_events) return;
  run_->record.step = happened.step;
  runs_.note(*run_, happened.kind, happened.message);
  runs_.store(*run_);
  runs_.emit(&RunListener::on_notice, *run_, happened);
}

void Attempt::on(const wire::CommandDone& done) {
  auto& changes = run_->record.changes;
  if (const auto change = std::ranges::find(changes, done.change, &Change::serial);
      change != changes.end() && !change->at) {
    change->at = done.at;
    if (!done.error.empty()) changes.erase(change);
    runs_.save(run_);
  }
  if (done.ticket == 0) return;
  run_->record.step = done.at.step;
  answers_[done.ticket] = done.error;
  answered_.notify();
}

void Attempt::on(const wire::Saving& saving) {
  if (grace_.is_set()) allow(wire::saving_period(runs_.config_.stop_grace, saving.bytes));
}

void Attempt::on(const wire::NeedsTime& needs) {
  time_needed_ = needs.time;
  // One that is evicted and cannot resume has nothing to save.
  const auto& cause = exit_report_.stop_cause;
  if (cause && (cause->kind != StopCause::Kind::evict || run_->spec.abilities.saves))
    allow(runs_.config_.stop_grace + needs.time);
}

void Attempt::on(const wire::Ended& ended) {
  grace_.cancel();
  exit_report_.ended = ended;
  allow(runs_.config_.stop_grace + Seconds(1));
}

}  // namespace engine
