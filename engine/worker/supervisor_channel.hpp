#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "worker/outbox.hpp"

namespace engine {

/// A worker's end of its stream. A thread of its own listens, so the fit loop only has to look at a flag.
class SupervisorChannel {
 public:
  SupervisorChannel(int input, int output) : input_(input), outbox_(output) {}

  /// Waits for the job, then starts to listen. If the stream closes, the worker trains on until a supervisor adopts it.
  /// If none can, or SIGTERM comes, a pause is queued, and the process is ended when the grace period is over.
  wire::Job receive_job();

  /// Any thread.
  void send(const wire::FromWorker& message) { outbox_.send(message); }
  /// Any thread. Sends, and waits for the answer unless the supervisor has been gone for some seconds.
  void ask(const wire::FromWorker& question);

  bool has_updates() const { return has_updates_.load(std::memory_order_acquire); }
  std::vector<wire::Command> take_commands();
  Bytes limit() const { return limit_; }
  /// With no supervisor to ask, a card that was lent is its own again.
  wire::CardTerms card_terms();
  int neighbours() const { return neighbours_; }

  void set_step_time(Seconds step_time) { step_time_ = step_time; }
  /// Says that a save is making progress, so that it is given time.
  void report_saving(Bytes written);
  /// See wire::NeedsTime.
  void ask_for_time(Seconds time);

  /// Ends the process, and all that it started.
  [[noreturn]] static void exit_process(int status);

 private:
  void listen();
  void hear_supervisor();
  void await_adoption(bool is_called);
  void deliver_buffered();
  void push(wire::Command command);
  void interrupt(const char* message);

  int input_;
  Outbox outbox_;
  fs::path socket_;
  Fd listener_;
  Fd adopter_;
  Clock::time_point alone_since_;
  Bytes capacity_;
  std::string buffer_;
  Fd terminations_;
  Seconds grace_{};
  bool interrupted_ = false;
  Clock::time_point last_saving_report_;
  Bytes last_saving_size_;

  std::mutex ask_mutex_;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::vector<wire::Command> commands_;
  wire::CardTerms terms_;

  bool closed_ = false;
  bool is_on_its_own_ = false;
  std::atomic<bool> has_updates_ = false;
  std::atomic<int> neighbours_ = 0;
  std::atomic<Bytes> limit_{Bytes()};
  std::atomic<Seconds> step_time_{Seconds()};
  std::atomic<Seconds> time_needed_{Seconds()};
  std::atomic<Clock::time_point> deadline_{Clock::time_point()};
};

}  // namespace engine
