#include "worker/supervisor_channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <thread>

#include "os/process.hpp"

namespace engine {
namespace {

int termination_pipe = -1;
pid_t worker_pid = 0;

extern "C" void on_termination(int signal) {
  // A child that the plugin forked inherits this handler, and must die as it would have.
  if (::getpid() != worker_pid) ::_exit(128 + signal);
  const int saved = errno;
  [[maybe_unused]] const auto written = ::write(termination_pipe, "!", 1);
  errno = saved;
}

Clock::time_point from_now(Seconds delay) { return Clock::now() + std::chrono::duration_cast<Clock::duration>(delay); }

}  // namespace

wire::Job SupervisorChannel::receive_job() {
  wire::ToWorker message;
  while (!wire::take_frame(buffer_, message)) {
    if (!read_some(input_, buffer_)) exit_process(1);
  }
  auto job = std::get<wire::Job>(std::move(message));
  grace_ = job.grace;
  limit_ = job.limit;
  closed_ = job.standalone;
  if (job.standalone) return job;

  auto [reading, writing] = make_pipe(O_NONBLOCK);
  terminations_ = std::move(reading);
  termination_pipe = writing.release();
  worker_pid = ::getpid();
  std::signal(SIGTERM, on_termination);
  // A handler, unlike SIG_IGN, is not passed on to the programs that a plugin starts.
  std::signal(SIGPIPE, [](int) {});
  deliver_buffered();
  std::thread([this] { listen(); }).detach();
  return job;
}

void SupervisorChannel::listen() {
  for (bool open = true;;) {
    std::array<pollfd, 2> watched{{{open ? input_ : -1, POLLIN, 0}, {terminations_.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), interrupted_ ? 50 : -1);
    if (std::string ignored; watched[1].revents != 0 && read_some(terminations_.get(), ignored))
      interrupt("It was sent SIGTERM.");
    if (watched[0].revents != 0) {
      open = read_some(input_, buffer_);
      deliver_buffered();
      if (!open) {
        interrupt("The supervisor ended while it was running.");
        const std::scoped_lock lock(mutex_);
        closed_ = true;
        answered_.notify_all();
      }
    }
    if (interrupted_ && Clock::now() > deadline_.load()) {
      write_all(STDERR_FILENO, "[engine] It did not stop within its grace period, and was ended.\n", "the log");
      kill_children([](pid_t) { return false; });
      ::_exit(1);
    }
  }
}

void SupervisorChannel::deliver_buffered() {
  for (wire::ToWorker message; wire::take_frame(buffer_, message);) {
    if (auto* command = std::get_if<wire::Command>(&message)) push(std::move(*command));
    if (const auto* neighbours = std::get_if<wire::Neighbours>(&message)) neighbours_ = neighbours->count;
    const std::scoped_lock lock(mutex_);
    const auto* limit = std::get_if<wire::Limit>(&message);
    if (limit != nullptr) {
      limit_ = limit->bytes;
      has_updates_ = true;
    }
    if (limit != nullptr ? limit->is_answer : std::holds_alternative<wire::Judged>(message)) awaiting_answer_ = false;
    answered_.notify_all();
  }
}

void SupervisorChannel::push(wire::Command command) {
  const std::scoped_lock lock(mutex_);
  commands_.push_back(std::move(command));
  has_updates_ = true;
}

void SupervisorChannel::interrupt(const char* message) {
  if (std::exchange(interrupted_, true)) return;
  deadline_ = std::max(deadline_.load(), from_now(wire::grace_period(grace_, step_time_) + time_needed_.load()));
  push({.name = "pause", .arguments = {{"reason", "interrupted"}, {"message", message}}});
}

std::vector<wire::Command> SupervisorChannel::take_commands() {
  const std::scoped_lock lock(mutex_);
  has_updates_ = false;
  return std::exchange(commands_, {});
}

void SupervisorChannel::send(const wire::FromWorker& message) {
  const std::string frame = wire::to_frame(message);
  const std::scoped_lock lock(send_mutex_);
  try {
    if (output_ >= 0) write_all(output_, frame, "the stream");
  } catch (const std::system_error&) {
    output_ = -1;
  }
}

void SupervisorChannel::ask(const wire::FromWorker& question) {
  const std::scoped_lock one_at_a_time(ask_mutex_);
  std::unique_lock lock(mutex_);
  awaiting_answer_ = true;
  lock.unlock();
  send(question);
  lock.lock();
  answered_.wait(lock, [&] { return !awaiting_answer_ || closed_; });
}

void SupervisorChannel::report_saving(Bytes written) {
  const auto now = Clock::now();
  if (now - last_saving_report_ < Seconds(0.2) && written - last_saving_size_ < mebibytes(4)) return;
  last_saving_report_ = now;
  last_saving_size_ = written;
  deadline_ = std::max(deadline_.load(), from_now(wire::saving_period(grace_, written)));
  send(wire::Saving{written});
}

void SupervisorChannel::ask_for_time(Seconds time) {
  constexpr Seconds year{365 * 24 * 3600};
  time = time > Seconds(0) ? std::min(time, year) : Seconds(0);
  time_needed_ = time;
  deadline_ = std::max(deadline_.load(), from_now(grace_ + time));
  send(wire::NeedsTime{time});
}

void SupervisorChannel::exit_process(int status) {
  std::fflush(nullptr);
  kill_children([](pid_t) { return false; });
  // libtorch's destructors take 180 ms, and there is nothing left for them to do.
  ::_exit(status);
}

}  // namespace engine
