#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace engine {

/// Its number, if it has none.
std::string user_name(uid_t user);
std::optional<uid_t> owner_of_process(pid_t pid);

}  // namespace engine
