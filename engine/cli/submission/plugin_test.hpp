#pragma once

#include "cli/verb.hpp"

namespace engine::cli {

/// `engine plugins --test`: puts a plugin through a few short runs, and says which of the ABI's rules it keeps.
int test_plugin(const std::string& reference, const Arguments& arguments);

}  // namespace engine::cli
