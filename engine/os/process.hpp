#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/fd.hpp"

namespace engine {

using Environment = std::map<std::string, std::string>;

/// From "NAME=value" entries, the last of which is null.
Environment environment_of(const char* const* entries);
Environment current_environment();
void replace_environment(const Environment& environment);
/// "" if it is not set.
std::string variable(const Environment& environment, const std::string& name);

/// Where it was when this was first asked, which is where an upgrade puts the new one.
fs::path program_directory();

/// The engine's folder in that user's cache, if they have one.
std::optional<fs::path> cache_directory_in(const Environment& environment);

struct SpawnOptions {
  std::vector<std::string> arguments;  ///< the first is the program's path
  Environment environment;
  fs::path directory = "/";
  /// Become the child's descriptors 0, 1, 2 and so on; -1 is /dev/null. It inherits no other.
  std::vector<int> descriptors;
  /// Sent to it when the thread that started it ends; 0 for none.
  int signal_when_orphaned = 0;
};

/// The program of that name on the environment's PATH; "" if there is none.
fs::path find_program(const std::string& name, const Environment& environment);

/// Starts a program in a session of its own, with default signal handling.
pid_t spawn(const SpawnOptions& options);

void close_descriptors_from(int first);
void reset_signals();
size_t count_threads();

/// Orphans among this process's descendants become its children, so that none escapes.
void adopt_orphans();

std::vector<pid_t> children_of(pid_t pid);
/// Parents before their children.
std::vector<pid_t> descendants_of(pid_t pid);

/// Kills and reaps the children that `keep` does not claim, and those that their deaths orphan.
void kill_children(const std::function<bool(pid_t)>& keep);

/// Tells this process from any other that has had its id. "" if it is gone.
std::string process_birth(pid_t pid);

/// "was killed by SIGSEGV (Segmentation fault)", "exited with status 3".
std::string describe_exit(int wait_status);

}  // namespace engine
