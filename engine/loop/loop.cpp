#include "loop/loop.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <cstdio>

#include "text/format.hpp"

namespace engine {

void log_line(const std::string& line) {
  constexpr off_t largest_log = 4 << 20;
  if (struct stat log{};
      ::fstat(STDERR_FILENO, &log) == 0 && log.st_size > largest_log && ::ftruncate(STDERR_FILENO, 0) == 0)
    ::lseek(STDERR_FILENO, 0, SEEK_SET);
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  std::fputs(fmt("{:%FT%TZ} {}\n", now, printable(line, true)).c_str(), stderr);
}

void Loop::run() {
  const auto keep_running = asio::make_work_guard(context_);
  while (!context_.stopped()) {
    try {
      context_.run();
    } catch (const std::exception& error) {
      log_line(fmt("error: {}", error.what()));
    }
  }
}

void Loop::post(std::function<void()> work) { asio::post(context_, std::move(work)); }

void Loop::spawn(Task<> task) {
  // co_spawn alone may start the task inside this call, in the middle of whatever the caller is changing.
  asio::post(context_, [this, later = std::move(task)]() mutable {
    asio::co_spawn(context_, std::move(later), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
  });
}

Task<> Loop::until_done(std::function<void(Done)> start) {
  Signal finished(*this);
  std::exception_ptr failure;
  // The post cannot run before this task is waiting, since both happen on the loop.
  start([&](std::exception_ptr error) {
    // Moved, so that only one thread at a time has the exception.
    post([&, moved = std::move(error)] {
      failure = moved;
      finished.notify();
    });
  });
  co_await finished.wait();
  if (failure) std::rethrow_exception(failure);
}

Task<> Loop::offload(std::function<void()> work) {
  co_await until_done([&](const Done& done) {
    start_blocking([&work, done] {
      std::exception_ptr failure;
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
      done(std::move(failure));
    });
  });
}

Task<> Loop::sleep(Seconds delay) {
  Signal rung(*this);
  const Timer timer = call_after(delay, [&] { rung.notify(); });
  co_await rung.wait();
}

Task<> Signal::wait() { co_await timer_.async_wait(asio::as_tuple(asio::use_awaitable)); }

void Alarm::set(Seconds delay, std::function<void()> ring) {
  due_ = loop_.now() + std::chrono::duration_cast<Clock::duration>(delay);
  timer_ = loop_.call_after(delay, [this, call = std::move(ring)] {
    timer_.reset();
    call();
  });
}

}  // namespace engine
