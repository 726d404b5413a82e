// The part of the conversation that brings a program to its end.
#include <algorithm>
#include <csignal>

#include "conversation.hpp"

namespace command {
namespace {

constexpr double usual_exit_timeout = 300;
/// The engine has saved a client's state by then.
constexpr double usual_wait_before_sigterm = 4;
/// For a script's `finally` blocks and its trackers' uploads.
constexpr double usual_wait_while_exiting = 30;

}  // namespace

void Conversation::end(const engine_stop& ending) {
  const bool finishing = ending.outcome == ENGINE_FINISH;
  const std::string stop = "stop " + std::to_string(ending.outcome) + "\n";
  const bool has_trained_all = std::string_view(ending.reason) == "finished" || host_.run().epoch >= host_.run().epochs;
  const bool is_in_a_fit = fits_.stage() == Fits::Stage::training;
  if (finishing && (is_explicit() || (has_trained_all && !is_in_fits()))) {
    let_finish(is_explicit() ? stop : "detach\n");
  } else if (has_sdk_loop_ || (is_in_a_fit && !invocation_.resumes_itself)) {
    process_.send(stop);
    await_exit(exit_timeout(usual_wait_before_sigterm));
  } else if (logged_.counts_steps && !is_in_fits() && !handles_sigterm_) {
    process_.send(stop);
    await_exit(std::max(usual_wait_before_sigterm, 3 * tick_seconds_));
  } else {
    process_.send("detach\n");
  }
  terminate();
  reader_.settle();
  take_notes();
  if (!finishing) return;
  if (has_sdk_loop_ && process_.succeeded() && host_.run().batch == 0) keep_last_figures();
  arrivals_.judge(true);
  const bool has_no_metrics = from_client_.empty() && !logged_.has_taken_any() && reader_.count(reader_.monitor()) == 0;
  if (has_no_metrics && logged_.counts_steps && !is_explicit() && !reader_.has_patterns()) {
    host_.record_event(
        "warning",
        "It trained, and no metric was found. Name one as the script prints it, such as --monitor 'Average loss'.");
  }
}

/// What follows the last epoch, such as exporting the model, takes as long as it takes.
void Conversation::let_finish(const std::string& farewell) {
  process_.send(farewell);
  if (has_sdk_loop_) metrics_.clear();
  while (!process_.has_exited() && (is_explicit() || !watched_.reports_another_epoch())) {
    process_.pump();
    take_notes();
    // A later script of the same command, such as one that evaluates, must not wait for ever.
    while (const auto message = take_message(process_)) {
      if (message->verb == "ready") process_.send("stop " + std::to_string(ENGINE_FINISH) + "\n");
      if (message->verb == "tick" || message->verb == "fit") process_.send("detach\n");
    }
  }
  if (process_.has_exited() && !process_.succeeded()) throw engine_sdk::Error(process_.exit_summary());
}

void Conversation::await_exit(double seconds) {
  bool is_exiting = false;
  // A shell would go on to its next command.
  const auto has_left = [&] { return process_.has_exited() || (is_exiting && ::kill(attachment_.pid, 0) != 0); };
  ask_for_time();
  process_.pump_until(
      [&] {
        while (const auto message = take_message(process_)) is_exiting = is_exiting || message->verb == "exiting";
        return is_exiting || has_left();
      },
      seconds);
  if (!is_exiting) return;
  ask_for_time();
  process_.pump_until(has_left, exit_timeout(usual_wait_while_exiting));
  // Their launcher waits for the other ranks.
  if (attachment_.ranks > 1) process_.pump_until([&] { return process_.has_exited(); }, usual_wait_before_sigterm);
}

void Conversation::terminate() {
  if (process_.has_exited()) return;
  ask_for_time();
  if (process_.terminate(exit_timeout(usual_exit_timeout))) return;
  host_.record_event("warning", "The program outlasted model.exit_timeout after SIGTERM, and was killed.");
  program_services(host_).was_killed(host_.get());
}

void Conversation::ask_for_time() const {
  program_services(host_).needs_time(host_.get(), exit_timeout(usual_exit_timeout));
}

double Conversation::exit_timeout(double usual) const {
  const engine_sdk::Value timeout = host_.experiment()["model"]["exit_timeout"];
  return timeout.exists() ? timeout.number() : usual;
}

}  // namespace command
