#pragma once

#include <vector>

#include "run/description.hpp"

// The keys that the engine itself acts on.
namespace engine {

/// The whole of an experiment for `model`, callbacks' options and [sweep] aside.
std::vector<Key> experiment_keys(const PluginDescription& model);

/// These two are in config.toml too, where they are the defaults.
Key launcher_key();
Key on_end_key();
Key slurm_key();

/// One [[callbacks]] table.
std::vector<Key> callback_keys(const PluginDescription& callback);

}  // namespace engine
