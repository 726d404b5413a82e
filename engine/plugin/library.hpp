#pragma once

#include <engine_sdk/abi.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "run/description.hpp"

namespace engine {

/// A plugin's struct as this engine knows it: what an older plugin lacks is zero, and what a newer one adds is dropped.
template <class Struct>
Struct copy_known_part(const Struct* from) {
  Struct copy{};
  if (from != nullptr) std::memcpy(&copy, from, std::min(from->struct_size, sizeof copy));
  return copy;
}

/// A list of texts from a plugin, which may be null.
inline std::vector<std::string> texts_of(const char* const* list) {
  std::vector<std::string> texts;
  for (; list != nullptr && *list != nullptr; ++list) texts.emplace_back(*list);
  return texts;
}

/// A loaded plugin. It is never unloaded.
struct Library {
  engine_plugin plugin{};
  engine_model model{};
  engine_callback callback{};
  engine_memory_extension memory{};
  engine_predict_extension prediction{};
  engine_own_data_extension own_data{};
  Directions directions;

  /// Throws a UsageError if the file is no plugin that this engine can run.
  static Library load(const std::string& file);

  PluginDescription describe() const;
};

}  // namespace engine
