#pragma once

#include "cli/verb.hpp"

// What `run` and `check` share.
namespace engine::cli {

std::vector<Option> experiment_options();

/// The request's "experiments" and "caller". Throws a UsageError with a line for each file that cannot be read.
json::object read_experiments(const Arguments& arguments);

/// Says what a check is busy with, such as a download. True if `event` was such a notice.
bool show_check_notice(const json::value& event);

}  // namespace engine::cli
