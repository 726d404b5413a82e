#pragma once

#include "project/clean_up.hpp"

namespace engine::project {

/// Of a file, or of all that is watched in a folder.
double last_changed_at(const std::string& path);

/// Whether the file system shows which links have been followed.
bool records_access(const Mirror& mirror);

/// The originals of those links, or files in them, that have changed since the time `since`.
std::vector<std::string> changed_inputs(const std::vector<std::string>& links, const Mirror& mirror, double since);

}  // namespace engine::project
