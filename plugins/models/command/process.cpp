#include "process.hpp"

#include <fcntl.h>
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

namespace command {
namespace {

// Bounds how long a command waits for the fit loop and, before Linux 5.3, how late an exit is noticed.
constexpr int poll_milliseconds = 20;
constexpr size_t longest_message = size_t{1} << 20U;
// All that a pipe can hold, so one read after an exit leaves nothing behind.
constexpr size_t read_size = 65536;

[[noreturn]] void throw_errno(const char* doing) { throw std::system_error(errno, std::generic_category(), doing); }

std::string read_ready(const Pipe& pipe) {
  std::array<char, read_size> buffer;
  const ssize_t count = ::read(pipe.ours(), buffer.data(), buffer.size());
  return {buffer.data(), count > 0 ? static_cast<size_t>(count) : 0};
}

std::optional<std::string> take_line(std::string& buffer) {
  const size_t end = buffer.find('\n');
  if (std::min(end, buffer.size()) > longest_message)
    throw std::runtime_error("the program's client sent a line of over 1 MiB, which means nothing.");
  if (end == std::string::npos) return std::nullopt;
  std::string message = buffer.substr(0, end);
  buffer.erase(0, end + 1);
  return message;
}

}  // namespace

Pipe::Pipe(Flow flow) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  ours_ = ends[flow == Flow::from_program ? 0 : 1];
  theirs_ = ends[flow == Flow::from_program ? 1 : 0];
  ::fcntl(ours_, F_SETFL, O_NONBLOCK);
}

Pipe::~Pipe() {
  ::close(ours_);
  ::close(theirs_);
}

std::string Pipe::path() const { return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(theirs_); }

Process::Process(Launch launch, Output::OnLine on_line) : printed_(std::move(on_line)) {
  launch.environment["ENGINE_CHANNEL"] = to_client_.path() + ":" + from_client_.path();
  launch.environment["ENGINE_NOTES"] = notes_.path();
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
    constexpr long pidfd_open = 434;  // the same number on every architecture
    exit_ = static_cast<int>(::syscall(pidfd_open, pid_, 0));
  } catch (const std::system_error& error) {
    const bool needs_interpreter = error.code().value() == ENOEXEC || error.code().value() == ENOENT;
    throw std::runtime_error(
        "cannot start " + launch.program + ": " + error.code().message() + "." +
        (needs_interpreter ? " Check its #! line, or put its interpreter first in the command." : ""));
  }
}

Process::~Process() { ::close(exit_); }

void Process::pump() {
  std::array<pollfd, 5> watched{{{notes_.ours(), POLLIN, 0},
                                 {output_.ours(), POLLIN, 0},
                                 {has_exited() ? -1 : exit_, POLLIN, 0},
                                 {from_client_.ours(), POLLIN, 0},
                                 {outbox_.empty() ? -1 : to_client_.ours(), POLLOUT, 0}}};
  ::poll(watched.data(), watched.size(), poll_milliseconds);
  if (int status = 0; !has_exited() && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  // In this order, all that came before a message has been read with it.
  inbox_ += read_ready(from_client_);
  forward_output();
  unread_notes_ += read_ready(notes_);
  write_outbox();
  if (has_exited()) printed_.flush();
}

void Process::forward_output() {
  const std::string bytes = read_ready(output_);
  std::fwrite(bytes.data(), 1, bytes.size(), stdout);
  printed_.add(bytes);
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
    inbox_.reserve(count + read_size);
    return std::nullopt;
  }
  std::string bytes = std::exchange(inbox_, inbox_.substr(count));
  bytes.resize(count);
  return bytes;
}

}  // namespace command
