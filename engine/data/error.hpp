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

/// A sweep's data is not what its earlier trials had, and what they had is not to be had.
class DataChanged : public std::runtime_error {
 public:
  explicit DataChanged(const std::string& path)
      : std::runtime_error(path +
                           " has changed since the sweep was submitted, and the data cache no longer has what this "
                           "trial needs of it. Submit the sweep again.") {}
};

}  // namespace engine
