#pragma once

#include <stdexcept>

namespace engine {

/// Bad usage or a bad file: exit status 2. Every other exception is status 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace engine
