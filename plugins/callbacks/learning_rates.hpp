#pragma once

#include <engine_sdk/host.hpp>
#include <engine_sdk/param.hpp>

// Which learning rates a callback acts on.
namespace callbacks {

inline engine_sdk::Param optimizer_option() {
  return engine_sdk::param::string("optimizer", "Of a model with several, the one to act on; all of them by default");
}

/// Their keys. It reads the experiment, and so works while checking too.
inline std::vector<std::string> learning_rate_keys(engine_sdk::Host host, const engine_sdk::Value& options) {
  const engine_sdk::Value chosen = options["optimizer"];
  const engine_sdk::Value several = host.experiment()["optimizers"];
  std::vector<std::string> keys;
  std::string names;
  for (const auto& name : several.keys()) {
    names += (names.empty() ? "" : ", ") + name;
    if (!chosen.exists() || chosen.string() == name) keys.push_back(several[name]["learning_rate"].path());
  }
  if (chosen.exists() && keys.empty()) {
    chosen.reject("there is no optimizer '" + chosen.string() + "'. " +
                  (names.empty() ? "This model has only one, so remove the key." : "The choices are: " + names + "."));
  }
  // A script's rate is found in its own optimizer, unless the engine is kept out of it.
  const engine_sdk::Value attach = host.experiment()["model"]["attach"];
  const bool is_attached = host.experiment()["model"]["command"].exists() && (!attach.exists() || attach.boolean());
  if (is_attached || host.experiment()["optimizer"]["learning_rate"].exists())
    keys.emplace_back("optimizer.learning_rate");
  if (keys.empty())
    options.reject("this callback changes the learning rate, and the experiment has no optimizer.learning_rate.");
  return keys;
}

}  // namespace callbacks
