#pragma once

#include "run/frozen.hpp"
#include "text/json.hpp"

namespace engine::project {

/// Reads a project's code as it now is. If it `keeps` it, that goes to `.code` among the runs' folders, with the Python
/// client; of a script that runs in place, only the client does.
FrozenCode freeze(const ProjectPaths& paths, const json::value& experiment, bool keeps);

}  // namespace engine::project
