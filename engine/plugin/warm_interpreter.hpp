#pragma once

#include <optional>

#include "os/process.hpp"
#include "run/units.hpp"

// A plugin host keeps one interpreter that has a script's libraries loaded (sdk/python/engine_warm).
//
// One worker is made an offer, and answers with the command that starts it. It says "ready" on descriptor 3, or why it
// will not be. For each stream that it is then sent, it forks a spare, and a parent for that which executes
// `engine-worker --warm`, and says that worker's id. So a script is its worker's child however it was started, and is
// measured, stopped and cleared up in one way.
namespace engine {

/// What a worker begins with.
struct WarmStart {
  Fd spare;  ///< a socket to its child
  pid_t spare_pid = 0;
  Fd offer;
  std::string why_not = "warm interpreters are kept only on the supervisor's machine";

  /// Does nothing without an offer.
  void accept_offer(const SpawnOptions& interpreter) const;
  /// The interpreter reads the script in this run's folder, which a short run must not clear up before that.
  void await_interpreter() const;
};

/// The plugin host's side.
class WarmInterpreter {
 public:
  /// To poll, or -1. When it is readable, call `hear`.
  int descriptor() const { return socket_.get(); }
  void hear();

  /// For how long new workers should still wait for it: without it they would load the same libraries themselves.
  std::optional<Seconds> worth_waiting() const;

  /// A worker for that stream, which has a spare and is this process's child. 0 if there can be none now.
  pid_t make_worker(const Fd& stream);
  /// For a worker that starts without it.
  WarmStart cold_start(bool makes_offer);

  bool is_process(pid_t pid) const { return pid == pid_; }
  void on_reaped(pid_t pid);
  /// Ends it. Another may be started.
  void retire();

 private:
  enum class State { none, offered, loading, ready, refused };

  void hear_offer();
  std::string receive(Seconds patience) const;

  State state_ = State::none;
  Fd socket_;
  Fd to_first_worker_;  ///< open while it loads
  pid_t pid_ = 0;
  Clock::time_point wait_until_;
  bool was_declined_ = false;
  std::string refusal_;
};

}  // namespace engine
