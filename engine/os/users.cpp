#include "os/users.hpp"

#include <pwd.h>
#include <sys/stat.h>

#include <array>
#include <map>
#include <mutex>

#include "text/format.hpp"

namespace engine {

std::string user_name(uid_t user) {
  // Each may be a question to a directory server.
  static std::map<uid_t, std::string> names;
  static std::mutex mutex;
  if (const std::scoped_lock lock(mutex); names.contains(user)) return names.at(user);
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> buffer{};
  ::getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
  const std::scoped_lock lock(mutex);
  return names[user] = found != nullptr ? found->pw_name : fmt("user {}", user);
}

std::optional<uid_t> owner_of_process(pid_t pid) {
  struct stat status{};
  return ::stat(fmt("/proc/{}", pid).c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

}  // namespace engine
