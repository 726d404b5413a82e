#pragma once

#include <fnmatch.h>

#include <string>

namespace engine_sdk {

/// As init.skip and init.freeze read a pattern: with a shell's wildcards, for a weight or for the module that holds it.
inline bool names_weight(const std::string& pattern, const std::string& weight) {
  return ::fnmatch(pattern.c_str(), weight.c_str(), 0) == 0 ||
         ::fnmatch((pattern + ".*").c_str(), weight.c_str(), 0) == 0;
}

}  // namespace engine_sdk
