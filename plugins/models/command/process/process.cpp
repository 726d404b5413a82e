#include "process.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/env.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

#include "warm_start.hpp"

namespace command {
namespace {

// Bounds how long a command waits for the fit loop and, before Linux 5.3, how late an exit is noticed.
constexpr int poll_milliseconds = 20;

}  // namespace

Process::Process(engine_sdk::Host host, Launch launch, Output::OnLine on_line) : printed_(std::move(on_line)) {
  launch.environment["ENGINE_CHANNEL"] = to_client_.path() + ":" + from_client_.path();
  launch.environment["ENGINE_NOTES"] = notes_.path();
  const bool has_patterns = host.experiment()["model"]["metric_patterns"].size() > 0;
  launch.environment["ENGINE_OUTPUT"] = has_patterns ? "" : output_.path() + ":" + unread_output_.path();
  if (host.on_gpu()) launch.environment["ENGINE_CARD"] = card_.emplace(host).address();
  pid_ = start_warm(host, launch, output_.path());
  if (pid_ == 0) start_afresh(launch);
  constexpr long pidfd_open = 434;  // the same number on every architecture
  exit_ = static_cast<int>(::syscall(pidfd_open, pid_, 0));
}

void Process::start_afresh(const Launch& launch) {
  // Version 2 needs a compiled library.
  namespace bp = boost::process::v1;
  bp::environment environment;
  for (const auto& [name, value] : launch.environment) environment[name] = value;
  // The worker has threads: only system calls in here.
  const auto prepare_child = [&](auto& executor) {
    // Set only now, so that argv[0] stays as it was written.
    executor.exe = launch.program.c_str();
    ::setpgid(0, 0);
    ::dup2(output_.theirs(), STDOUT_FILENO);
    ::dup2(output_.theirs(), STDERR_FILENO);
    if (::chdir(launch.directory.c_str()) == 0) return;
    executor.set_error({errno, std::system_category()}, "chdir failed");
    ::_exit(127);
  };
  try {
    bp::child child(bp::exe = launch.arguments.front(),
                    bp::args = std::vector(launch.arguments.begin() + 1, launch.arguments.end()), environment,
                    bp::extend::on_exec_setup(prepare_child),
                    bp::extend::on_fork_error([](auto&...) { throw_errno("fork failed"); }));
    child.detach();
    pid_ = child.id();
  } catch (const std::system_error& error) {
    const bool needs_interpreter = error.code().value() == ENOEXEC || error.code().value() == ENOENT;
    throw std::runtime_error(
        "cannot start " + launch.program + ": " + error.code().message() + "." +
        (needs_interpreter ? " Check its #! line, or put its interpreter first in the command." : ""));
  }
}

Process::~Process() { ::close(exit_); }

void Process::pump() {
  std::array<pollfd, 6> watched{{{notes_.ours(), POLLIN, 0},
                                 {unread_output_.ours(), POLLIN, 0},
                                 {output_.ours(), POLLIN, 0},
                                 {has_exited() ? -1 : exit_, POLLIN, 0},
                                 {from_client_.ours(), POLLIN, 0},
                                 {outbox_.empty() ? -1 : to_client_.ours(), POLLOUT, 0}}};
  ::poll(watched.data(), watched.size(), poll_milliseconds);
  const bool may_have_exited = !has_exited() && (exit_ < 0 || watched[3].revents != 0);
  if (int status = 0; may_have_exited && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  // In this order, all that came before a message has been read with it.
  inbox_ += from_client_.read_ready();
  forward_output();
  if (watched[1].revents != 0 || has_exited()) std::fputs(unread_output_.read_ready().c_str(), stdout);
  unread_notes_ += notes_.read_ready();
  if (card_) card_->exchange();
  write_outbox();
  if (has_exited()) printed_.flush();
}

void Process::forward_output() {
  const std::string bytes = output_.read_ready();
  std::fwrite(bytes.data(), 1, bytes.size(), stdout);
  printed_.add(bytes);
}

void Process::send(std::string_view bytes) {
  outbox_ += bytes;
  // The program stands still until it hears.
  write_outbox();
}

void Process::write_outbox() {
  if (outbox_.empty()) return;
  const ssize_t count = ::write(to_client_.ours(), outbox_.data() + sent_, outbox_.size() - sent_);
  if (count > 0) sent_ += static_cast<size_t>(count);
  if (sent_ < outbox_.size()) return;
  std::string().swap(outbox_);
  sent_ = 0;
}

bool Process::pump_until(const std::function<bool()>& is_done, double seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (!is_done() && std::chrono::steady_clock::now() < deadline) pump();
  return is_done();
}

bool Process::terminate(double seconds) {
  const auto are_all_gone = [&] {
    if (!has_exited()) return false;
    // The worker adopts orphans, and one that is not reaped would still count.
    while (::waitpid(-pid_, nullptr, WNOHANG) > 0) {
    }
    return ::kill(-pid_, 0) != 0;
  };
  ::kill(-pid_, SIGTERM);
  if (pump_until(are_all_gone, seconds)) return true;
  ::kill(-pid_, SIGKILL);
  return false;
}

std::string Process::exit_summary() const {
  const int status = status_.value_or(0);
  std::string text = WIFSIGNALED(status)
                         ? "the program was killed by signal " + std::to_string(WTERMSIG(status)) + " (" +
                               ::strsignal(WTERMSIG(status)) + ")."
                         : "the program exited with status " + std::to_string(WEXITSTATUS(status)) + ".";
  const auto& raised = printed_.traceback().cause();
  const auto& lines = raised ? raised->lines : printed_.last_lines();
  if (!lines.empty()) text += " Its last lines:";
  for (const auto& line : lines) text += "\n" + line;
  return raised ? raised->exception + "\nThen " + text : text;
}

std::optional<std::string> Process::take_message() { return take_line(inbox_); }
std::optional<std::string> Process::take_note() { return take_line(unread_notes_); }

std::optional<std::string> Process::take_bytes(size_t count) {
  if (inbox_.size() < count) {
    inbox_.reserve(count + Pipe::read_size);
    return std::nullopt;
  }
  std::string bytes = std::exchange(inbox_, inbox_.substr(count));
  bytes.resize(count);
  return bytes;
}

}  // namespace command
