#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>

#include "run/units.hpp"

namespace engine {

namespace asio = boost::asio;

template <class T = void>
using Task = asio::awaitable<T>;

/// The supervisor's one event loop. The clock, and the threads for work that would block it, are left to a subclass.
class Loop {
 public:
  using Done = std::function<void(std::exception_ptr)>;
  /// What it was set for does not happen once it is gone.
  using Timer = std::shared_ptr<void>;

  Loop() = default;
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  virtual ~Loop() = default;

  virtual Clock::time_point now() const = 0;
  /// For records. Nothing is timed by it.
  virtual double unix_time() const = 0;
  virtual Timer call_after(Seconds delay, std::function<void()> call) = 0;

  asio::io_context& context() { return context_; }

  /// Runs until stop. An exception that escapes a handler is logged, since one run's trouble must not end the rest.
  void run();
  void stop() { context_.stop(); }

  void post(std::function<void()> work);
  /// Starts a task that nobody waits for.
  void spawn(Task<> task);

  /// Calls `start`, and resumes when the function that it was given is called, from any thread.
  Task<> until_done(std::function<void(Done)> start);
  /// Runs `work` on another thread.
  Task<> offload(std::function<void()> work);
  Task<> sleep(Seconds delay);

 protected:
  virtual void start_blocking(std::function<void()> work) = 0;

 private:
  asio::io_context context_{1};
};

/// A condition variable for tasks.
class Signal {
 public:
  explicit Signal(Loop& loop) : timer_(loop.context(), asio::steady_timer::time_point::max()) {}

  Task<> wait();
  void notify() { timer_.cancel(); }

 private:
  asio::steady_timer timer_;
};

/// Calls a function later, unless it is set again, cancelled or destroyed first.
class Alarm {
 public:
  explicit Alarm(Loop& loop) : loop_(loop) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() = default;

  void set(Seconds delay, std::function<void()> ring);
  void cancel() { timer_.reset(); }
  bool is_set() const { return timer_ != nullptr; }
  Seconds remaining() const { return due_ - loop_.now(); }

 private:
  Loop& loop_;
  Loop::Timer timer_;
  Clock::time_point due_;
};

/// A line in the supervisor's log, which starts again when it is over 4 MiB.
void log_line(const std::string& line);

}  // namespace engine
