#include "worker/supervisor_channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <thread>

#include "os/process.hpp"
#include "os/socket.hpp"

namespace engine {
namespace {

// How long a question waits for a new supervisor.
constexpr Seconds patience{5};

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
  terms_ = job.terms;
  closed_ = job.standalone;
  if (job.standalone) return job;
  capacity_ = job.capacity.device;
  socket_ = job.socket;
  if (!job.journal.empty()) outbox_.keep_journal(job.journal);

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
  for (;;) {
    const bool is_alone = input_ < 0;
    std::array<pollfd, 2> watched{{{is_alone ? listener_.get() : input_, POLLIN, 0}, {terminations_.get(), POLLIN, 0}}};
    const int period = is_alone ? 500 : -1;
    ::poll(watched.data(), watched.size(), interrupted_ ? 50 : period);
    if (std::string ignored; watched[1].revents != 0 && read_some(terminations_.get(), ignored))
      interrupt("It was sent SIGTERM.");
    if (!is_alone && watched[0].revents != 0) hear_supervisor();
    if (input_ < 0) await_adoption(is_alone && watched[0].revents != 0);
    if (interrupted_ && Clock::now() > deadline_.load()) {
      write_all(STDERR_FILENO, "[engine] It did not stop within its grace period, and was ended.\n", "the log");
      kill_children([](pid_t) { return false; });
      ::_exit(1);
    }
  }
}

void SupervisorChannel::hear_supervisor() {
  const bool is_open = read_some(input_, buffer_);
  deliver_buffered();
  if (is_open) return;
  input_ = -1;
  buffer_.clear();
  alone_since_ = Clock::now();
  // A node agent only stops writing, and still passes on what the worker says as it saves.
  if (socket_.empty()) return;
  outbox_.disconnect();
  try {
    if (!listener_) listener_ = listen_at(socket_);
  } catch (const std::system_error&) {
    return;  // Its home is gone, or the disk is full.
  }
}

void SupervisorChannel::await_adoption(bool is_called) {
  // The journal goes with its home, or when a supervisor has given the worker up.
  if (!listener_ || !outbox_.has_whole_journal()) {
    listener_ = Fd();
    interrupt("The supervisor ended while it was running.");
  }
  if (is_called && listener_) {
    adopter_ = Fd(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (adopter_ && peer_is_this_user(adopter_.get())) input_ = adopter_.get();
  }
  const std::scoped_lock lock(mutex_);
  closed_ = !listener_;
  is_on_its_own_ = input_ < 0 && Clock::now() - alone_since_ > patience;
  answered_.notify_all();
}

void SupervisorChannel::deliver_buffered() {
  for (wire::ToWorker message; wire::take_frame(buffer_, message);) {
    if (auto* command = std::get_if<wire::Command>(&message)) {
      if (command->cause) outbox_.note(wire::Leaving{*command->cause});
      push(std::move(*command));
    }
    if (const auto* neighbours = std::get_if<wire::Neighbours>(&message)) neighbours_ = neighbours->count;
    if (const auto* rejoin = std::get_if<wire::Rejoin>(&message))
      outbox_.rejoin(adopter_ ? std::optional(input_) : std::nullopt, rejoin->heard, {limit_});
    if (const auto* stored = std::get_if<wire::Stored>(&message)) outbox_.forget_up_to(stored->heard);
    const std::scoped_lock lock(mutex_);
    const auto* limit = std::get_if<wire::Limit>(&message);
    if (limit != nullptr) {
      limit_ = limit->bytes;
      terms_ = limit->terms;
      has_updates_ = true;
    }
    // A supervisor that adopts it judges reports too that it has stopped waiting for.
    const auto* judged = std::get_if<wire::Judged>(&message);
    if ((limit != nullptr && limit->is_answer) || (judged != nullptr && judged->serial == outbox_.last_question())) {
      outbox_.mark_answered();
      answered_.notify_all();
    }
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

wire::CardTerms SupervisorChannel::card_terms() {
  const std::scoped_lock lock(mutex_);
  return {terms_.is_lent && !closed_ && !is_on_its_own_, terms_.cap};
}

void SupervisorChannel::ask(const wire::FromWorker& question) {
  const std::scoped_lock one_at_a_time(ask_mutex_);
  outbox_.send(question, true);
  std::unique_lock lock(mutex_);
  answered_.wait(lock, [&] { return !outbox_.is_asking() || closed_ || is_on_its_own_; });
  // With no supervisor nothing else starts, and a refusal would surely end it.
  if (const auto* grow = std::get_if<wire::Grow>(&question); grow != nullptr && outbox_.is_asking() && !closed_)
    limit_ = std::max(limit_.load(), std::min(grow->bytes, capacity_));
  outbox_.mark_answered();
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
