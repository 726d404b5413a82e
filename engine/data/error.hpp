#pragma once

#include <string>

#include "run/error.hpp"

namespace engine {

/// Bad data, and the key of the experiment that leads to it.
class DataError : public UsageError {
 public:
  DataError(std::string at_key, const std::string& message) : UsageError(message), key_path(std::move(at_key)) {}

  std::string key_path;
};

}  // namespace engine
