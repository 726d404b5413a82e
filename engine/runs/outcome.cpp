#include "runs/outcome.hpp"

#include "os/process.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

AttemptOutcome as_asked(const StopCause& stop_cause, const std::string& remark) {
  const std::string message(trim(stop_cause.message + " " + remark));
  switch (stop_cause.kind) {
    case StopCause::Kind::set_aside: return {Transition::prune, stop_cause.reason, message};
    case StopCause::Kind::preempt: return {Transition::requeue, stop_cause.reason, message};
    case StopCause::Kind::evict: return {.ran_out = true};
    case StopCause::Kind::pause: return {Transition::pause, stop_cause.reason, message};
    case StopCause::Kind::stop: break;
  }
  return {Transition::stop, stop_cause.reason, message};
}

std::optional<AttemptOutcome> imposed_by(Intervention intervention) {
  using enum Intervention;
  switch (intervention) {
    case time_limit:
      return AttemptOutcome{Transition::requeue, Reason::time_limit, "Its Slurm job reached its time limit."};
    case preempted: return AttemptOutcome{Transition::requeue, Reason::preempted, "Slurm pre-empted its job."};
    case node_lost:
      return AttemptOutcome{Transition::requeue, Reason::node_lost, "Its Slurm job's node was lost, or cut off."};
    case cancelled: return AttemptOutcome{Transition::stop, Reason::cancelled, "Its Slurm job was cancelled."};
    case out_of_memory: return AttemptOutcome{.ran_out = true};
    default: return std::nullopt;
  }
}

}  // namespace

std::string describe_death(const Exit& exit, const std::string& last_lines) {
  const std::string how = exit.status ? describe_exit(*exit.status) : exit.problem;
  return last_lines.empty() ? how + "." : fmt("{}. Its last lines:\n{}", how, last_lines);
}

bool is_setback(const AttemptOutcome& outcome) {
  return outcome.transition == Transition::requeue &&
         (outcome.reason == Reason::time_limit || outcome.reason == Reason::node_lost);
}

AttemptOutcome after_setback(const AttemptOutcome& outcome, int in_a_row, bool saves) {
  const auto failure = [&](const std::string& why) {
    return AttemptOutcome{Transition::fail, outcome.reason, outcome.message + why};
  };
  if (outcome.reason == Reason::node_lost)
    return in_a_row < 10 ? outcome : failure(" That has happened 10 times with no progress between.");
  if (!saves) return failure(" Its model cannot save, so another job would get no further. Raise slurm.time.");
  return in_a_row < 3 ? outcome : failure(" Three jobs in a row have saved no progress. Raise slurm.time.");
}

AttemptOutcome judge(const ExitReport& report) {
  const auto& stop_cause = report.stop_cause;
  const bool by_hand = stop_cause && stop_cause->kind >= StopCause::Kind::pause;
  const auto crash = [&](const AnyReason& reason, const std::string& message) -> AttemptOutcome {
    if (report.retries_left > 0 && !by_hand)
      return {.transition = Transition::requeue, .reason = Reason::retrying, .message = message, .uses_a_retry = true};
    return {Transition::fail, reason, message};
  };

  const bool has_finished = report.ended && report.ended->outcome == wire::Outcome::finish;
  if (const auto imposed = imposed_by(report.intervention); imposed && !has_finished)
    return stop_cause && by_hand ? as_asked(*stop_cause, imposed->message) : *imposed;
  if (!report.ended) {
    if (stop_cause && (!report.killed_because.empty() || report.is_unseen))
      return as_asked(*stop_cause, report.killed_because);
    if (report.is_unseen && !report.carries_on) return {Transition::pause, Reason::interrupted, was_interrupted};
    if (report.never_began)
      return {Transition::requeue, Reason::waiting_for_worker, "Its supervisor died as it was starting."};
    return crash(Reason::crashed, "The worker " + report.death);
  }
  const wire::Ended& ended = *report.ended;
  const AnyReason given(ended.reason);
  if (ended.outcome == wire::Outcome::finish)
    return {given == Reason::pruned ? Transition::prune : Transition::complete, given, ended.message};
  if (ended.outcome == wire::Outcome::suspend) {
    // A callback's own request stands, unless a person asked for something too.
    if (stop_cause && (by_hand || given == stop_cause->reason)) return as_asked(*stop_cause, "");
    if (given == Reason::pruned) return {Transition::prune, given, ended.message};
    return {given == Reason::interrupted ? Transition::pause : Transition::stop, given, ended.message};
  }
  if (ended.shortage) {
    if (by_hand) return as_asked(*stop_cause, "It ran out of memory first, and will resume from its last checkpoint.");
    return {.message = ended.message, .ran_out = true};
  }
  const std::string message = ended.key_path.empty() ? ended.message : fmt("{}: {}", ended.key_path, ended.message);
  return given == Reason::error ? crash(given, message) : AttemptOutcome{Transition::fail, given, message};
}

}  // namespace engine
