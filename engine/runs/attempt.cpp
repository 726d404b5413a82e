#include "runs/attempt.hpp"

#include "run/folder.hpp"
#include "runs/spec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// A run over its memory is a danger to its neighbours, so it gets less time than one that a person stops.
constexpr Seconds eviction_grace{2};
// The log has them all.
constexpr int most_events = 1000;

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
  record.started_at = record.started_at.value_or(std::max(runs.loop_.unix_time(), record.submitted_at));

  record.devices = self->lease_->devices();
  runs.move(run, Transition::start, {}, "");
  self->is_judged_ = run->is_judged;
  runs.note(*run, "running", fmt("Attempt {}, {}.", record.attempts, self->lease_->description()));
  if (record.attempts > 1 && record.step > 0 && !run->spec.abilities.saves)
    runs.note(*run, "restarted", "It cannot resume, so it starts again from the beginning.");
  const auto on_exit = [self](const Exit& exit) {
    self->exited_ = true;
    self->runs_.loop_.spawn(conclude(self, exit));
  };
  try {
    self->worker_ = self->lease_->launch(
        self->job(),
        {[self](int pid) { self->on_started(pid); },
         [self](wire::FromWorker&& message) { std::visit([&](const auto& typed) { self->on(typed); }, message); },
         on_exit});
  } catch (const std::exception& error) {
    on_exit({std::nullopt, fmt("could not be started: {}", error.what())});
  }
  if (record.early_stop_requested) self->tell("early-stop", {});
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
  job.extensions = record.extensions;
  job.live_keys = run_->spec.live_keys;
  job.changes = record.changes;
  job.is_judged = is_judged_;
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
  exit_report_.stop_cause = stop_cause;
  tell(stop_cause.kind == StopCause::Kind::stop ? "stop" : "pause",
       {{"reason", stop_cause.reason.word()}, {"message", stop_cause.message}});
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
  worker_->kill();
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
}

void Attempt::on(const wire::Started& started) {
  RunRecord& record = run_->record;
  if (record.attempts == 1) return;
  record.epoch = started.epochs_done;
  record.extra_reports = started.history.empty() ? 0 : started.history.back().extra;
  record.metrics.clear();
  for (const EpochRecord& report : started.history) add_metrics(record, report);
  record.take(started.score);
  runs_.storage_.write(
      [id = record.id, history = started.history](Database& database) { database.replace_epochs(id, history); });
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
  runs_.storage_.write([record, report](Database& database) {
    database.put(record.id, report);
    database.put(record);
  });
  runs_.emit(&RunListener::on_reported, *run_, reported);
  if (is_judged_) send(wire::Judged{});
}

void Attempt::on(const wire::Happened& happened) {
  if (++events_noted_ > most_events) return;
  run_->record.step = happened.step;
  runs_.note(*run_, happened.kind, happened.message);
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
