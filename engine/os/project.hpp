#pragma once

#include <optional>

#include "os/fd.hpp"

namespace engine {

/// The top of the git working tree that holds `folder`, if one does.
std::optional<fs::path> git_root(const fs::path& folder);

/// That, or else the folder itself, without links.
fs::path project_of(const fs::path& folder);

}  // namespace engine
