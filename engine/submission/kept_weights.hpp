#pragma once

#include "submission/checker.hpp"

// A run's weights change as it trains on, and go when it is removed. So a submission that starts from them gets its own
// hard link, or copy, in a folder under runs/.init. That stays for as long as any run or sweep names it.
namespace engine {

/// Makes `file` start from weights of its own. Adds each folder that it makes to `folders`.
void keep_initial_weights(CheckedFile& file, const fs::path& runs_folder, std::set<fs::path>& folders);

/// Adds those that an experiment, or a sweep's document, names.
void add_kept_folders(json::object tree, std::set<fs::path>& folders);

/// Removes those of `folders`, or of any other kept files, that nothing names any longer.
Task<> release_kept(Loop& loop, Storage& storage, std::set<fs::path> folders);

}  // namespace engine
