#pragma once

#include "submission/checker.hpp"

namespace engine {

/// A new run or sweep, on the code, the plugin builds and the settings of `original`. It sets the caller's environment
/// to the one that is to be used.
Task<CheckedFile> check_rerun(Checker& checker, Target original, std::vector<std::string> assignments,
                              control::Caller& caller, Notify notify);

}  // namespace engine
