#pragma once

#include <set>

#include "run/frozen.hpp"

namespace engine::project {

/// What is to be frozen, by real paths. Everything else in and around those folders is reached through links.
struct Survey {
  std::vector<std::string> roots;
  std::set<std::string> folders;
  std::set<std::string> files;  ///< and the project's own links from one of its places to another
};

/// Looks no further into data than it takes to see that it is data. Throws a UsageError if there is too much code.
Survey survey(const ProjectPaths& paths);

}  // namespace engine::project
