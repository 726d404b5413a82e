#pragma once

#include <cstdint>
#include <string>

namespace engine {

enum class RunId : int64_t {};
enum class SweepId : int64_t {};

inline int64_t number(RunId id) { return static_cast<int64_t>(id); }
inline int64_t number(SweepId id) { return static_cast<int64_t>(id); }

/// As users type them: "12", "s3".
inline std::string label(RunId id) { return std::to_string(number(id)); }
inline std::string label(SweepId id) { return "s" + std::to_string(number(id)); }

}  // namespace engine
