#include "supervisor/attempt.hpp"

#include "os/files.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "supervisor/inferring.hpp"
#include "supervisor/intake.hpp"
#include "supervisor/last_resort.hpp"
#include "supervisor/supervisor.hpp"
#include "sweep/reach.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// A run over its memory is a danger to its neighbours, so it gets less time than one that a person stops.
constexpr Seconds eviction_grace{2};
// The log has them all.
constexpr int most_events = 1000;

/// The plugin's own words: the engine's lines in the log say nothing about a crash.
std::string last_words(const fs::path& log) {
  std::vector<std::string> lines;
  // The log may have been moved aside a moment before.
  const std::string tail = last_lines(log.parent_path() / folder::earlier_log, 10) + "\n" + last_lines(log, 40);
  for (const auto& line : split(trim(tail), '\n')) {
    if (line.starts_with("[engine] Attempt ")) lines.clear();
    if (!line.starts_with("[engine] ")) lines.push_back(line.substr(0, 300));
  }
  if (lines.size() > 10) lines.erase(lines.begin(), lines.end() - 10);
  return join(lines, "\n");
}

void add_metrics(RunRecord& record, const EpochRecord& report) {
  for (const auto& [name, value] : report.metrics) record.metrics[name] = value;
}

}  // namespace

Attempt::Attempt(Supervisor& supervisor, const RunPtr& run, std::unique_ptr<Berth> berth)
    : supervisor_(supervisor),
      run_(run),
      berth_(std::move(berth)),
      grace_(supervisor.loop),
      answered_(supervisor.loop),
      is_judged_(supervisor.sweeps.is_judged(*run)) {}

void Attempt::start(Supervisor& supervisor, const RunPtr& run, std::unique_ptr<Berth> berth) {
  const auto self = run->attempt = std::make_shared<Attempt>(supervisor, run, std::move(berth));
  RunRecord& record = run->record;
  ++record.attempts;
  if (self->reservation() != nullptr) ++supervisor.runs.local_attempts;
  record.warning.clear();
  record.started_at = record.started_at.value_or(std::max(unix_time(), record.submitted_at));

  record.devices = self->berth_->devices();
  supervisor.runs.move(run, Transition::start, "", "");
  supervisor.runs.note(*run, "running", fmt("Attempt {}, {}.", record.attempts, self->berth_->description()));
  const auto on_exit = [self](const Exit& exit) {
    self->exited_ = true;
    self->supervisor_.loop.spawn(conclude(self, exit));
  };
  try {
    self->worker_ = self->berth_->launch(
        self->job(),
        {[self](int pid) { self->on_started(pid); },
         [self](wire::FromWorker&& message) { std::visit([&](const auto& typed) { self->on(typed); }, message); },
         on_exit});
  } catch (const std::exception& error) {
    on_exit({std::nullopt, fmt("could not be started: {}", error.what())});
  }
  if (record.early_stop_requested) self->tell("early-stop", {});
}

void Attempt::finish_early(Supervisor& supervisor, const RunPtr& run, const std::string& message) {
  run->record.early_stop_requested = true;
  if (run->attempt) run->attempt->tell("early-stop", {{"message", message}});
  supervisor.runs.note(*run, "early-stop", "Asked to finish at the end of the epoch.");
  supervisor.runs.save(run);
}

wire::Job Attempt::job() const {
  const RunRecord& record = run_->record;
  wire::Job job = job_for(supervisor_, run_->spec, {});
  job.log = fs::path(record.dir) / folder::log;
  job.grace = supervisor_.config.stop_grace;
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

void Attempt::dismiss(const Dismissal& dismissal) {
  if (evidence_.dismissal && evidence_.dismissal->kind >= dismissal.kind) return;
  evidence_.dismissal = dismissal;
  tell(dismissal.kind == Dismissal::Kind::stop ? "stop" : "pause",
       {{"reason", dismissal.reason}, {"message", dismissal.message}});
  if (!grace_.is_set()) allow(wire::grace_period(supervisor_.config.stop_grace, run_->record.step_time));
}

void Attempt::evict(Footprint excess) {
  if (is_leaving()) return;
  berth_->note_eviction(excess);
  allow(wire::grace_period(std::min(eviction_grace, supervisor_.config.stop_grace), run_->record.step_time));
  dismiss({Dismissal::Kind::evict, "evicted", "It holds more memory than it can be given."});
}

void Attempt::allow(Seconds period) {
  if (grace_.is_set() && grace_.remaining() >= period) return;
  grace_.set(period, [this, period] {
    kill(fmt("It did not stop within its grace period of {}, and was killed.", human(period)));
  });
}

void Attempt::kill(const std::string& because) {
  if (!worker_ || exited_) return;
  evidence_.killed_because = because;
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
  run_->record.process = ProcessRecord{pid, process_birth(pid)};
  berth_->on_started();
  supervisor_.runs.save(run_);
}

void Attempt::on(const wire::Started& started) {
  RunRecord& record = run_->record;
  if (record.attempts == 1) return;
  record.epoch = started.epochs_done;
  record.extra_reports = started.history.empty() ? 0 : started.history.back().extra;
  record.metrics.clear();
  for (const EpochRecord& report : started.history) add_metrics(record, report);
  record.take(started.score);
  supervisor_.store->write(
      [id = record.id, history = started.history](Database& database) { database.replace_epochs(id, history); });
  supervisor_.runs.save(run_);
}

void Attempt::on(const wire::Progress& progress) {
  RunRecord& record = run_->record;
  record.step = progress.step;
  record.batch = progress.batch;
  record.steps_per_epoch = progress.steps_per_epoch;
  record.seconds = progress.seconds;
  if (progress.step_time > Seconds(0)) record.step_time = progress.step_time;
  record.epochs = progress.epochs;
  if (std::exchange(record.warning, progress.warning).empty() != progress.warning.empty()) supervisor_.runs.save(run_);
  const int others = reservation() != nullptr ? supervisor_.runs.local_attempts - 1 : 0;
  if (std::exchange(neighbours_told_, others) != others) send(wire::Neighbours{others});
  // Its first word says where the last checkpoint stood.
  if (!std::exchange(has_progressed_, true) && std::exchange(run_->resumed_at_step, progress.step) != progress.step)
    run_->setbacks = 0;
  if (progress.saves && !std::exchange(run_->spec.abilities.saves, true)) {
    supervisor_.runs.save_spec(*run_);
    supervisor_.runs.save(run_);
  }
  berth_->on(progress);
  if (!supervisor_.server.has_subscribers()) return;
  supervisor_.server.publish({{"event", "progress"},
                              {"run", control::to_public(record)},
                              {"metrics", progress.metrics},
                              {"validating", progress.validating}});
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
  supervisor_.store->write([record, report](Database& database) {
    database.put(record.id, report);
    database.put(record);
  });
  supervisor_.sweeps.on_report(*run_, report, reported.is_last);
  if (is_judged_) send(wire::Judged{});
  if (!reported.is_notable || !supervisor_.server.has_subscribers()) return;
  supervisor_.server.publish(
      {{"event", "epoch"}, {"run", control::to_public(record)}, {"epoch", control::to_public(report)}});
}

void Attempt::on(const wire::Happened& happened) {
  if (++events_noted_ > most_events) return;
  run_->record.step = happened.step;
  supervisor_.runs.note(*run_, happened.kind, happened.message);
  supervisor_.server.publish({{"event", "notice"},
                              {"run", control::to_public(run_->record)},
                              {"kind", happened.kind},
                              {"message", happened.message}});
}

void Attempt::on(const wire::CommandDone& done) {
  auto& changes = run_->record.changes;
  if (const auto change = std::ranges::find(changes, done.change, &Change::serial);
      change != changes.end() && !change->at) {
    change->at = done.at;
    if (!done.error.empty()) changes.erase(change);
    supervisor_.runs.save(run_);
  }
  if (done.ticket == 0) return;
  run_->record.step = done.at.step;
  answers_[done.ticket] = done.error;
  answered_.notify();
}

void Attempt::on(const wire::Saving& saving) {
  if (grace_.is_set()) allow(wire::saving_period(supervisor_.config.stop_grace, saving.bytes));
}

void Attempt::on(const wire::Ended& ended) {
  evidence_.last_word = ended;
  allow(supervisor_.config.stop_grace + Seconds(1));
}

Task<> Attempt::conclude(std::shared_ptr<Attempt> self, Exit exit) {
  Supervisor& supervisor = self->supervisor_;
  const RunPtr run = self->run_;
  RunRecord& record = run->record;
  Evidence& evidence = self->evidence_;
  evidence.intervention = exit.intervention;
  if (!evidence.last_word) {
    const fs::path log = fs::path(record.dir) / folder::log;
    co_await supervisor.loop.offload(
        [&] { evidence.death = describe_death(exit, exit.status ? last_words(log) : ""); });
  }
  self->grace_.cancel();
  if (self->reservation() != nullptr) --supervisor.runs.local_attempts;
  if (evidence.last_word) {
    run->profile = evidence.last_word->profile;
    record.trial.unused = unused_keys(record, evidence.last_word->program);
  }
  if (run->spec.inference && judge(evidence).transition == Transition::complete)
    co_await pass_on_scores(supervisor, run);
  record.process.reset();
  record.job.is_live = false;
  // A stranger may have moved in since the last sample, and be the whole cause.
  if (judge(evidence).ran_out) co_await supervisor.memory.sample_all();
  evidence.retries_left = run->resources.retries - record.retries_used;
  Ending ending = judge(evidence);
  if (is_setback(ending)) ending = after_setback(ending, ++run->setbacks, run->spec.abilities.saves);
  self->berth_->close(!ending.ran_out && !ending.uses_a_retry && ending.transition != Transition::fail);
  if (ending.ran_out) {
    if (!ending.message.empty()) supervisor.runs.note(*run, "out_of_memory", ending.message);
    try {
      const std::string plugins_words = ending.message;
      ending = self->berth_->after_running_out(evidence.last_word ? evidence.last_word->shortage : std::nullopt);
      if (ending.transition == Transition::fail) ending = co_await last_resort(supervisor, run, ending, plugins_words);
    } catch (const UsageError& error) {
      ending = {Transition::fail, "no_device",
                fmt("It ran out of memory, and has nowhere to resume: {}", error.what())};
    } catch (const std::system_error& error) {
      ending = {Transition::fail, "error", error.what()};
    }
  }
  if (ending.uses_a_retry) ++record.retries_used;
  if (evidence.last_word && evidence.last_word->weights_epoch) record.weights_epoch = evidence.last_word->weights_epoch;
  if (ending.transition == Transition::complete) record.early_stop_requested = false;
  run->attempt.reset();
  self->answered_.notify();
  supervisor.runs.move(run, ending.transition, ending.reason, ending.message);
}

}  // namespace engine
