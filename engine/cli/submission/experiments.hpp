#pragma once

#include "cli/verb.hpp"
#include "os/fd.hpp"

// What `run` and `check` share.
namespace engine::cli {

std::vector<Option> experiment_options();
Option after_option();

/// For a verb that starts from a run: its --set, with --device, --after and --name in the same form.
std::vector<std::string> assignments_in(const Arguments& arguments);

/// The request's "experiments" and "caller". Throws a UsageError with a line for each file that cannot be read.
json::object read_experiments(const Arguments& arguments);

/// Says what a check is busy with, such as a download. True if `event` was such a notice.
bool show_check_notice(const json::value& event);

/// The commit, and whether it is dirty. Null outside a repository, or without git.
json::value git_state(const fs::path& directory);

}  // namespace engine::cli
