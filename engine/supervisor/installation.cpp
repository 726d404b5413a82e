#include "supervisor/installation.hpp"

#include <sys/stat.h>

#include "os/files.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr Seconds time_at_rest{1};

/// Not their change times, which a package manager's hard links alter.
std::string stamp_of_programs() {
  std::string stamp;
  for (const char* name : {"engine", "engine-worker"}) {
    struct stat status{};
    if (::stat((program_directory() / name).c_str(), &status) == 0)
      stamp += fmt("{}:{}:{} ", status.st_ino, status.st_size, status.st_mtime);
  }
  return stamp;
}

std::string stamp_of_all() {
  const fs::path library = program_directory().parent_path() / "lib" / "engine";
  return stamp_of_programs() + file_stamp(library / "plugins") + file_stamp(library / "runtime");
}

}  // namespace

Installation::Installation(Loop& loop, Children& children)
    : loop_(loop), children_(children), first_stamp_(stamp_of_programs()) {}

bool Installation::has_changed() const { return stamp_of_programs() != first_stamp_; }

Task<bool> Installation::starts() {
  Environment environment = current_environment();
  environment["PATH"] = program_directory();
  if (find_program("engine", environment).empty() || find_program("engine-worker", environment).empty())
    co_return false;
  std::vector<std::string> command{"engine", "--version"};
  const ProgramOutput output = co_await children_.run(std::move(command), environment, Seconds(30));
  co_return output.status == 0;
}

Task<> Installation::until_replaced() {
  std::string last;
  for (bool is_replaced = false; !is_replaced;) {
    co_await loop_.sleep(time_at_rest);
    const std::string now = stamp_of_all();
    if (std::exchange(last, now) == now && has_changed()) is_replaced = co_await starts();
  }
}

}  // namespace engine
