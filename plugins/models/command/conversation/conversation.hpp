#pragma once

#include <chrono>

#include "arrivals.hpp"
#include "attachment.hpp"
#include "fits.hpp"
#include "logged_metrics.hpp"
#include "watched_epochs.hpp"

namespace command {

/// Turns what a program says, notes and prints into answers for the fit loop. One that has a client moves in step with
/// that loop, and stands still while callbacks run and state is saved. Any other is only watched.
class Conversation {
 public:
  Conversation(engine_sdk::Host host, const Invocation& invocation, OutputReader& reader, Process& process);

  uint32_t step();
  void set(const std::string& key, double value);
  EpochMetrics& metrics() { return metrics_; }
  bool can_save() const { return (offers_state_ || fits_.offers_state()) && !process_.has_exited(); }
  void save(uint32_t part, const engine_sdk::Writer& writer);
  void load(uint32_t part, const engine_sdk::Reader& reader);

  /// Lets the program finish, or ends it. Throws if it was to finish, and failed.
  void end(const engine_stop& ending);
  /// It has a loop of engine_sdk's, or its EngineCallback.
  bool is_explicit() const { return has_sdk_loop_ || fits_.is_explicit(); }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<uint32_t> next_answer();
  void take_notes();
  std::optional<uint32_t> hear(const Message& message);
  bool hear_news(const Message& message);
  std::optional<uint32_t> hear_of_fit(const Message& message);
  std::optional<uint32_t> hear_tick(const Message& message);
  std::optional<uint32_t> report_before(const Message& message);
  void greet(const Message& ready);
  void go_on();
  void send_pinned_rate();
  uint32_t answer_report(const std::string& place);
  uint32_t answer_epoch();
  uint32_t answer_exit();
  uint32_t answer_finished();
  void keep_last_figures();
  bool is_in_fits() const { return fits_.stage() != Fits::Stage::none || fits_.is_replaying(); }

  // In ending.cpp.
  void let_finish(const std::string& farewell);
  void await_exit(double seconds);
  void terminate();
  void ask_for_time() const;
  double exit_timeout(double usual) const;

  engine_sdk::Host host_;
  const Invocation& invocation_;
  OutputReader& reader_;
  Process& process_;
  EpochMetrics metrics_;
  LoggedMetrics logged_{host_, reader_, metrics_};
  WatchedEpochs watched_{host_, invocation_, reader_, metrics_};
  Fits fits_{host_, process_, invocation_.resumes_itself};
  Arrivals arrivals_{host_};
  Attachment attachment_;

  std::optional<Message> deferred_;    ///< heard, and waiting behind a report
  std::set<std::string> from_client_;  ///< metrics that its output need not be read for
  double pinned_rate_ = NAN;           ///< of an unedited script, once it has been set
  bool owes_pinned_rate_ = false;      ///< to a script that has resumed
  Clock::time_point last_tick_;
  double tick_seconds_ = 0;
  bool has_sdk_loop_ = false;
  bool imports_sdk_ = false;
  bool offers_state_ = false;  ///< through engine_sdk
  bool has_state_to_load_ = false;
  bool handles_sigterm_ = false;
  bool stands_still_ = false;
  bool has_deferred_tick_ = false;
  bool has_reported_ = false;       ///< within this epoch, through the client
  bool has_heard_metrics_ = false;  ///< since it last stood still
  bool is_finished_ = false;
  bool epoch_is_over_ = false;  ///< but the fit loop has only been told of its last step
};

}  // namespace command
