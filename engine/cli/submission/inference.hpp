#pragma once

#include "cli/verb.hpp"

// What `evaluate` and `predict` share.
namespace engine::cli {

/// `own`, with RUN before them and the common ones after.
std::vector<Option> inference_options(std::vector<Option> own);

/// Names a run or holds an experiment, and has --data as an absolute path.
json::object inference_request(const Arguments& arguments);

}  // namespace engine::cli
