#pragma once

#include <engine_sdk/abi.h>

#include <string>
#include <string_view>
#include <vector>

namespace engine_sdk {

/// Which way a plugin's metrics should go, where their names do not say: `{.maximize = {"coverage"}}`.
struct Directions {
  std::vector<std::string> minimize = {};
  std::vector<std::string> maximize = {};
};

/// Texts as the ABI takes a list of them. It lives as long as they do.
inline std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  pointers.push_back(nullptr);
  return pointers;
}

namespace detail {

template <class T>
const void* directions_extension([[maybe_unused]] const char* name, [[maybe_unused]] uint32_t revision) {
  if constexpr (requires { T::directions(); }) {
    static const Directions declared = T::directions();
    static const auto minimize = c_strings(declared.minimize);
    static const auto maximize = c_strings(declared.maximize);
    static const engine_directions_extension lists{sizeof lists, minimize.data(), maximize.data()};
    if (std::string_view(name) == ENGINE_EXTENSION_DIRECTIONS && revision == 1) return &lists;
  }
  return nullptr;
}

}  // namespace detail
}  // namespace engine_sdk
