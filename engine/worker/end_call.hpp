#pragma once

#include "os/process.hpp"

namespace engine {

/// Calls an `on_end` command in `directory`, unless `receipt` shows that it has been called. It leaves there one line:
/// "ok", or what went wrong. A supervisor may die meanwhile, and the next one ask again.
void make_end_call(const fs::path& receipt, const fs::path& directory, std::vector<std::string> command);

}  // namespace engine
