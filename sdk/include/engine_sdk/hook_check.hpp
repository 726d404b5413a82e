#pragma once

#include <type_traits>

// A hook is found by its name, so one that is private would compile and never run. CheckHooks.cmake finds
// those that are misspelt.

namespace engine_sdk::detail {

template <class Plugin, class Other>
struct Both : std::conditional_t<std::is_final_v<Plugin>, std::false_type, Plugin>, Other {};

}  // namespace engine_sdk::detail

/// In a template over the plugin's class T. A member of any access is ambiguous beside another of its name.
#define ENGINE_SDK_PUBLIC(hook)                                                                                     \
  {                                                                                                                 \
    struct Other {                                                                                                  \
      int hook;                                                                                                     \
    };                                                                                                              \
    constexpr bool is_declared = !requires { &::engine_sdk::detail::Both<T, Other>::hook; };                        \
    static_assert(                                                                                                  \
        !is_declared || requires { &T::hook; }, "'" #hook "' must be public and not overloaded, or it never runs"); \
  }
