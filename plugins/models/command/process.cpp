#include "process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

namespace command {
namespace {

// Bounds how long a command waits for the fit loop, and how late an exit is noticed.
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

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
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
  std::vector<std::string> variables;
  for (const auto& [name, value] : launch.environment) variables.emplace_back(name).append("=").append(value);
  const auto argv = pointers_to(launch.arguments);
  const auto envp = pointers_to(variables);

  // A failure to start comes back as an errno, down a pipe that a successful exec closes.
  std::array<int, 2> verdict{};
  if (::pipe2(verdict.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  pid_ = ::fork();
  if (pid_ == 0) {
    // The worker has threads: only system calls from here on.
    ::setpgid(0, 0);
    ::dup2(output_.theirs(), STDOUT_FILENO);
    ::dup2(output_.theirs(), STDERR_FILENO);
    if (::chdir(launch.directory.c_str()) == 0) ::execve(launch.program.c_str(), argv.data(), envp.data());
    const int error = errno;
    [[maybe_unused]] const auto written = ::write(verdict[1], &error, sizeof error);
    ::_exit(127);
  }
  int error = pid_ < 0 ? errno : 0;
  ::close(verdict[1]);
  [[maybe_unused]] const auto count = ::read(verdict[0], &error, sizeof error);
  ::close(verdict[0]);
  if (error == 0) return;
  const bool needs_interpreter = error == ENOEXEC || error == ENOENT;
  throw std::runtime_error(
      "cannot start " + launch.program + ": " + std::strerror(error) + "." +
      (needs_interpreter ? " Check its #! line, or put its interpreter first in the command." : ""));
}

void Process::pump() {
  if (has_exited()) return;
  std::array<pollfd, 3> watched{{{output_.ours(), POLLIN, 0},
                                 {from_client_.ours(), POLLIN, 0},
                                 {outbox_.empty() ? -1 : to_client_.ours(), POLLOUT, 0}}};
  ::poll(watched.data(), watched.size(), poll_milliseconds);
  if (int status = 0; ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  forward_output();
  inbox_ += read_ready(from_client_);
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

void Process::signal(int number) const {
  if (!has_exited()) ::kill(-pid_, number);
}

std::string Process::exit_summary() const {
  const int status = status_.value_or(0);
  std::string text = WIFSIGNALED(status)
                         ? "the program was killed by signal " + std::to_string(WTERMSIG(status)) + " (" +
                               ::strsignal(WTERMSIG(status)) + ")."
                         : "the program exited with status " + std::to_string(WEXITSTATUS(status)) + ".";
  if (!printed_.last_lines().empty()) text += " Its last lines:";
  for (const auto& line : printed_.last_lines()) text += "\n" + line;
  return text;
}

std::optional<std::string> Process::take_message() {
  const size_t end = inbox_.find('\n');
  if (std::min(end, inbox_.size()) > longest_message)
    throw std::runtime_error("the program's client sent a line of over 1 MiB, which means nothing.");
  if (end == std::string::npos) return std::nullopt;
  std::string message = inbox_.substr(0, end);
  inbox_.erase(0, end + 1);
  return message;
}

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
