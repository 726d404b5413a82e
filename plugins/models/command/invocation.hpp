#pragma once

#include <engine_sdk/host.hpp>
#include <map>
#include <optional>
#include <set>

namespace command {

/// The default of fit.epochs, which stands for "as many as the program takes".
inline constexpr int64_t unlimited_epochs = 1000000;

/// One of `args`, and the words that it makes.
struct Argument {
  std::string name;
  std::optional<bool> flag;
  std::vector<std::string> words;
};

struct ConfigValue {
  engine_sdk::Value written;
  engine_sdk::Value value;
  std::optional<std::string> text;  ///< in its place, with placeholders filled in
};

/// What the experiment's `command`, `args`, `config` and `env` give the program.
struct Invocation {
  std::vector<std::string> words;
  std::map<std::string, std::string> variables;
  std::vector<Argument> arguments;
  std::map<std::string, ConfigValue> config;  ///< by dotted key
  std::set<std::string> placeholders;         ///< the keys that were filled in, and run.dir and run.id
  bool resumes_itself = false;
};

inline bool attaches(engine_sdk::Host host) {
  const engine_sdk::Value attach = host.experiment()["model"]["attach"];
  return !attach.exists() || attach.boolean();
}

/// While checking, {run.dir}, {run.id} and {run.port} stay as they are.
Invocation invocation_of(engine_sdk::Host host);

}  // namespace command
