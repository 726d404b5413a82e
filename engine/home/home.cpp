#include "home/home.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "os/files.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

fs::path locate(const Environment& environment) {
  if (const fs::path chosen = variable(environment, "ENGINE_HOME"); !chosen.empty()) return fs::absolute(chosen);
  if (const fs::path state = variable(environment, "XDG_STATE_HOME"); state.is_absolute()) return state / "engine";
  const fs::path home = variable(environment, "HOME");
  if (home.empty()) throw std::runtime_error("there is nowhere to keep runs: set ENGINE_HOME or HOME.");
  return home / ".local" / "state" / "engine";
}

}  // namespace

Home::Home(const Environment& environment) : directory_(locate(environment)) {
  make_directories(directory_);
  struct stat status{};
  if (::stat(directory_.c_str(), &status) != 0) throw_errno("cannot read " + directory_.string());
  if (status.st_uid != ::geteuid()) {
    throw std::runtime_error(
        fmt("{} belongs to another user. Set ENGINE_HOME to a folder of your own.", directory_.string()));
  }
  if ((status.st_mode & 077U) != 0 && ::chmod(directory_.c_str(), 0700) != 0)
    throw_errno("cannot make " + directory_.string() + " private");
}

}  // namespace engine
