#pragma once

#include <engine_sdk/abi.h>

#include <stdexcept>

#include "protocol/worker_messages.hpp"

namespace engine {

/// A hook returned an error.
class PluginFailure : public std::runtime_error {
 public:
  PluginFailure(engine_status failed_with, const std::string& message, std::string at_key = {})
      : std::runtime_error(message), status(failed_with), key_path(std::move(at_key)) {}

  engine_status status;
  std::string key_path;
  wire::Shortage shortage;
};

/// How the exception being handled ends a job.
wire::Ended ending_for_exception();

}  // namespace engine
