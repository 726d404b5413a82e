#include "run/error.hpp"
#include "run/folder.hpp"
#include "runs/attempt.hpp"
#include "runs/micro_batch.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// Adds the metrics of an evaluation that has completed to the run whose weights it scored.
Task<> pass_on_scores(Runs& runs, RunPtr evaluation) {
  const Inference inference = evaluation->spec.inference.value_or(Inference{});
  if (!inference.subject || inference.predicts()) co_return;
  const RunPtr subject = co_await runs.load(*inference.subject);
  if (!subject || subject->removed || subject->record.step != inference.subject_step) co_return;
  // A score on other data never takes the place of one that the run has, or of that on its own test data.
  RunRecord& record = subject->record;
  const auto has_already = [&](const auto& metric) { return record.metrics.contains(metric.key()); };
  const json::object& experiment = subject->spec.experiment;
  const bool has_test_data =
      value_at(experiment, "data.test").is_string() || number_of(value_at(experiment, "data.test_split")) > 0;
  const bool has_its_data = inference.other_data.empty() || inference.other_data == record.tested_on ||
                            (!has_test_data && std::ranges::none_of(evaluation->record.metrics, has_already));
  // Nor does that of its last weights stand beside the score of its best.
  const fs::path weights = text_of(value_at(evaluation->spec.experiment, "init.weights"));
  const bool joins =
      has_its_data && (weights.filename() == folder::best || !fs::exists(fs::path(record.dir) / folder::best));
  if (joins) record.tested_on = inference.other_data;
  std::string scores;
  for (const auto& [name, value] : evaluation->record.metrics) {
    if (joins) record.metrics[name] = value;
    scores += fmt(" - {}: {:.6g}", std::string_view(name), number_of(value));
  }

  runs.note(
      *subject, "evaluated",
      fmt("{} on {}, in run {}{}", weights.filename().string(),
          inference.other_data.empty() ? "the test data" : inference.other_data, label(evaluation->record.id), scores));
  runs.save(subject);
}

}  // namespace

Task<> Attempt::conclude(std::shared_ptr<Attempt> self, Exit exit) {
  const RunPtr run = self->run_;
  RunRecord& record = run->record;
  AttemptOutcome outcome;
  // Whatever goes wrong on the way, it must not be left running.
  try {
    outcome = co_await self->settle(exit);
  } catch (const std::exception& error) {
    outcome = {Transition::fail, Reason::error, fmt("Its end could not be handled: {}", error.what())};
  }
  self->grace_.cancel();
  record.process.reset();
  record.stop_cause.reset();
  record.job.end();
  // A program with its own checkpoint is told to resume from its second attempt on.
  if (exit.never_began && self->exit_report_.carries_on && record.attempts == 1) record.attempts = 0;
  if (outcome.uses_a_retry) ++record.retries_used;
  if (outcome.transition == Transition::complete) record.early_stop_requested = false;
  if (const auto& ended = self->exit_report_.ended) {
    run->profile = ended->profile;
    record.was_killed = ended->program.was_killed;
    if (record.was_killed)
      outcome.message = trim(outcome.message + " Its program outlasted model.exit_timeout, and was killed.");
    if (ended->weights_epoch) record.weights_epoch = ended->weights_epoch;
    record.summary = ended->summary;
    for (const auto& [name, value] : record.summary) record.metrics[name] = value;
    if (!record.summary.empty()) record.take(ended->score);
    self->runs_.emit(&RunListener::on_exited, *run, *ended);
  }
  run->attempt.reset();
  self->answered_.notify();
  self->runs_.move(run, outcome.transition, outcome.reason, outcome.message);
}

Task<AttemptOutcome> Attempt::settle(Exit exit) {
  ExitReport& report = exit_report_;
  report.intervention = exit.intervention;
  report.is_unseen = exit.is_unseen;
  report.never_began = exit.never_began;
  report.carries_on = run_->environment != nullptr;
  if (!report.ended || report.ended->outcome == wire::Outcome::fail) {
    const RunRecord record = run_->record;
    const RunSpec spec = run_->spec;
    co_await runs_.loop_.offload([&] {
      report.death = describe_death(exit, exit.status || exit.is_unseen ? runs_.folders_.log_tail(record) : "");
      runs_.folders_.clean_up(record, spec);
    });
  }
  if (run_->spec.inference && judge(report).transition == Transition::complete) co_await pass_on_scores(runs_, run_);
  run_->record.process.reset();
  if (judge(report).ran_out) co_await lease_->look_again();
  report.retries_left = run_->resources.retries - run_->record.retries_used;
  AttemptOutcome outcome = judge(report);
  if (is_setback(outcome)) outcome = after_setback(outcome, ++run_->setbacks, run_->spec.abilities.saves);
  lease_->close(!outcome.ran_out && !outcome.uses_a_retry && outcome.transition != Transition::fail);
  if (outcome.ran_out) outcome = co_await after_running_out(outcome);
  const bool has_failed = outcome.uses_a_retry || outcome.reason == Reason::error || outcome.reason == Reason::crashed;
  if (has_failed && !report.stop_cause) {
    co_await lease_->look_again();
    outcome = lease_->after_failing(outcome);
  }
  co_return outcome;
}

Task<AttemptOutcome> Attempt::after_running_out(AttemptOutcome outcome) {
  const std::string plugins_words = outcome.message;
  if (!plugins_words.empty()) runs_.note(*run_, "out_of_memory", plugins_words);
  try {
    outcome = lease_->after_running_out(exit_report_.ended ? exit_report_.ended->shortage : std::nullopt);
  } catch (const UsageError& error) {
    co_return AttemptOutcome{Transition::fail, Reason::no_device,
                             fmt("It ran out of memory, and has nowhere to resume: {}", error.what())};
  }
  if (outcome.transition != Transition::fail) co_return outcome;
  if (!is_choosing_micro_batch(*run_)) {
    // A model with an allocator of its own knows where it ran out, and what would help.
    const bool has_advice = run_->spec.abilities.counts_memory && !plugins_words.empty();
    const bool is_script = run_->spec.submitter.code.has_value();
    outcome.message += " " + (has_advice ? plugins_words
                                         : fmt("Try a smaller {}, a smaller model or a larger device.",
                                               is_script ? "batch" : "fit.batch_size"));
    if (!run_->spec.is_probe && !is_script)
      outcome.message += " `engine memory FILE` shows where it goes, and what batch would fit.";
    co_return outcome;
  }
  outcome = {Transition::requeue, Reason::waiting_for_memory, halve_micro_batch(*run_)};
  runs_.save_spec(*run_);
  // An eviction may have saved a few steps at the size that did not fit, which the experiment would not repeat.
  const RunRecord record = run_->record;
  co_await runs_.loop_.offload([&] { runs_.folders_.remove_checkpoints(record); });
  co_await runs_.write_experiment(*run_);
  co_return outcome;
}

}  // namespace engine
