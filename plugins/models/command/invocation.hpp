#pragma once

#include <engine_sdk/host.hpp>
#include <map>
#include <set>

namespace command {

/// The default of fit.epochs, which stands for "as many as the program takes".
inline constexpr int64_t unlimited_epochs = 1000000;

/// What the experiment's `command`, `args` and `env` give the program.
struct Invocation {
  std::vector<std::string> words;
  std::map<std::string, std::string> variables;
  std::set<std::string> placeholders;  ///< the keys that were filled in, and run.dir and run.id
  bool resumes_itself = false;
};

/// While checking, {run.dir} and {run.id} stay as they are.
Invocation invocation_of(engine_sdk::Host host);

}  // namespace command
