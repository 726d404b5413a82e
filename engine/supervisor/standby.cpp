#include "supervisor/standby.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "home/config.hpp"
#include "os/files.hpp"
#include "os/socket.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using namespace std::chrono_literals;

// The standby's descriptors. It holds the note's lock until it has written the note, so the next supervisor cannot miss
// that.
constexpr int pipe_descriptor = 3;
constexpr int note_descriptor = 4;
/// When the latest crashes were. Each supervisor hands it down.
constexpr const char* crashes_variable = "ENGINE_CRASHES";
constexpr auto crash_window = 10min;

/// Counts this crash. False if it is one too many.
bool may_restart(const Home& home) {
  const int64_t now = std::chrono::duration_cast<std::chrono::seconds>(Clock::now().time_since_epoch()).count();
  std::vector<std::string> recent = split(variable(current_environment(), crashes_variable), ' ');
  std::erase_if(recent, [&](const std::string& time) {
    return time.empty() || std::chrono::seconds(now - std::strtoll(time.c_str(), nullptr, 10)) > crash_window;
  });
  recent.push_back(std::to_string(now));
  ::setenv(crashes_variable, join(recent, " ").c_str(), 1);
  return std::ssize(recent) <= read_config(home.config()).max_restarts;
}

/// Starts a supervisor, and stays until that has a standby of its own.
bool is_killed_as_it_starts(const fs::path& program, const Home& home) {
  // An upgrade may be half done.
  for (const auto deadline = Clock::now() + 1min; !fs::exists(program) && Clock::now() < deadline;)
    std::this_thread::sleep_for(100ms);
  auto [report, its_end] = make_pipe();
  const pid_t pid = spawn({.arguments = {program, "serve", "--background"},
                           .environment = current_environment(),
                           .descriptors = {-1, STDOUT_FILENO, STDERR_FILENO, its_end.get()}});
  its_end = Fd();
  for (std::string problem; read_some(report.get(), problem);) {
  }
  const Fd socket = connect_to(home.socket());
  if (std::string hello; socket && read_some(socket.get(), hello)) return false;
  int status = 0;
  return ::waitpid(pid, &status, 0) == pid && WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM;
}

}  // namespace

Standby::Standby(Loop& loop, Children& children, Home home)
    : children_(children),
      home_(std::move(home)),
      crash_note_(::open(home_.crash_note().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)),
      restart_(loop) {
  if (!crash_note_) return;
  for (const auto deadline = Clock::now() + 2s; !try_lock(crash_note_) && Clock::now() < deadline;)
    std::this_thread::sleep_for(1ms);
  follows_a_crash_ = ::lseek(crash_note_.get(), 0, SEEK_END) > 0;
  if (::ftruncate(crash_note_.get(), 0) == 0) start();
}

void Standby::start() {
  if (has_been_told_) return;
  try {
    const Fd log = open_file(home_.supervisor_log(), O_WRONLY | O_CREAT | O_APPEND, 0600);
    auto [its_end, ours] = make_pipe();
    Environment environment = current_environment();
    environment["ENGINE_HOME"] = home_.directory();
    const int pid = spawn({.arguments = {program_directory() / "engine", "serve", "--standby"},
                           .environment = environment,
                           .descriptors = {-1, log.get(), log.get(), its_end.get(), crash_note_.get()}});
    pipe_ = std::move(ours);
    children_.watch(pid, [this](int) { restart_.set(Seconds(1), [this] { start(); }); });
  } catch (const std::system_error&) {
    restart_.set(Seconds(5), [this] { start(); });
  }
}

void Standby::tell(char word) {
  if (!std::exchange(has_been_told_, true) && pipe_) [[maybe_unused]]
    const auto written = ::write(pipe_.get(), &word, 1);
}

void stand_by() {
  const fs::path program = program_directory() / "engine";
  std::string word;
  while (word != "q" && read_some(pipe_descriptor, word)) {
  }
  // The note is its length, which a full disk does not refuse.
  if (word == "q" || ::ftruncate(note_descriptor, 1) != 0) return;
  ::close(note_descriptor);
  const fs::path directory = variable(current_environment(), "ENGINE_HOME");
  for (bool has_crashed = word.empty(); fs::exists(directory / Home::crash_note_name); has_crashed = true) {
    const Home home(current_environment());
    fs::resize_file(home.crash_note(), 1);
    if (has_crashed && !may_restart(home)) {
      log_line(
          "The supervisor has crashed too often to be started again. Its runs train on, and the next command adopts "
          "them.");
      return;
    }
    if (!is_killed_as_it_starts(program, home)) return;
  }
}

}  // namespace engine
