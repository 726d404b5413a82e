#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "experiment/document.hpp"
#include "run/description.hpp"
#include "run/units.hpp"

namespace engine {

/// A place where an experiment names a plugin.
struct PluginUse {
  std::string key_path;
  std::string reference;  ///< a name, or an absolute path
  PluginKind kind = PluginKind::model;
};

/// Adds the callbacks that are on unless a file says otherwise. Do it before --set, which may address them.
void add_default_callbacks(Document& document);

/// The model first.
std::vector<PluginUse> plugin_uses(const Document& document);

using Descriptions = std::map<std::string, PluginDescription>;  ///< by reference

Directions declared_directions(const Descriptions& plugins);

/// An experiment whose every key is checked, and whose defaults are filled in.
struct Experiment {
  json::object tree;
  std::vector<std::string> live_keys;
  json::object memory_settings;
  std::vector<std::string> untyped_keys;  ///< that take any value, as a script's arguments do
};

/// Throws a UsageError that lists what is wrong. A [sweep] table is left out of the result.
Experiment resolve(const Document& document, const Descriptions& plugins);

/// A resolved experiment's [resources].
struct Resources {
  std::vector<std::string> device;
  int replicas = 1;
  int threads = 1;
  int priority = 0;
  int retries = 0;
  bool exclusive = false;
  std::optional<Bytes> memory;
  std::optional<Bytes> host_memory;
  std::string launcher;  ///< "" leaves it to config.toml
  std::optional<bool> preemptible;
};
Resources resources_of(const json::object& experiment);

}  // namespace engine
