#include "worker/end_call.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "run/units.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr Seconds time_allowed{600};

/// The status of the next child to end, or of that one. Nothing if there is none, or its time is up.
std::optional<int> await(pid_t pid, Clock::time_point began) {
  for (int status = 0; Clock::now() - began < time_allowed;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    const pid_t ended = ::waitpid(pid, &status, WNOHANG);
    if (ended != 0) return ended > 0 ? std::optional(status) : std::nullopt;
  }
  return std::nullopt;
}

std::string outcome_of(const fs::path& directory, std::vector<std::string> command, Clock::time_point began) {
  const Environment environment = current_environment();
  const fs::path program = find_program(command.front(), environment);
  if (program.empty()) return fmt("could not be started: there is no program '{}'", command.front());
  command.front() = program;
  try {
    const auto status = await(spawn({.arguments = std::move(command),
                                     .environment = environment,
                                     .directory = directory,
                                     .descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
                                     .signal_when_orphaned = SIGKILL}),
                              began);
    if (!status) return fmt("had not ended after {}, and was killed", human(time_allowed));
    return *status == 0 ? "ok" : describe_exit(*status);
  } catch (const std::system_error& error) {
    return fmt("could not be started: {}", error.what());
  }
}

}  // namespace

void make_end_call(const fs::path& receipt, const fs::path& directory, std::vector<std::string> command) {
  const Fd file = open_file(receipt, O_RDWR | O_CREAT, 0600);
  lock(file);
  if (std::string written; read_some(file.get(), written)) return;
  adopt_orphans();
  const auto began = Clock::now();
  write_all(file.get(), outcome_of(directory, std::move(command), began), receipt.native());
  ::fdatasync(file.get());
  // `mail` leaves the sending to a process in the background.
  while (await(-1, began)) {
  }
  kill_children([](pid_t) { return false; });
}

}  // namespace engine
