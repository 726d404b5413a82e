#pragma once

#include <map>

#include "project/mirror.hpp"
#include "run/frozen.hpp"

namespace engine::project {

struct Leftovers {
  std::map<std::string, int64_t> written;  ///< sizes, by the paths that the files would have in the project itself
  std::vector<std::string> used_links;     ///< of those that were not `shared`
  std::vector<std::string> other_links;
};

/// Leaves only what the run wrote, and the way to `directory`. It follows no link, and does nothing the second time.
Leftovers clean_up(const Mirror& mirror, const FrozenCode& code, const std::string& directory, unsigned umask);

/// The start-up hook, which may have links in the mirror.
inline std::string hook_of(const FrozenCode& code) { return code.client + "/sitecustomize.py"; }

/// What the spare copies of a folder are named for.
std::string spare_name_of(const std::string& folder);

}  // namespace engine::project
