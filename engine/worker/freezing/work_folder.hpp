#pragma once

#include "project/mirror.hpp"
#include "run/frozen.hpp"

namespace engine::project {

/// Fills a run's mirror with copies and links, around whatever it wrote in earlier attempts. `directory` is where its
/// script works, and `shared` the paths that it writes to in the project itself.
void set_up(const Mirror& mirror, const FrozenCode& code, const std::string& directory,
            const std::vector<std::string>& shared);

}  // namespace engine::project
