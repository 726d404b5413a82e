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

/// Throws if the job has a folder, and that is no longer its run's.
void require_folder(const wire::Job& job);

/// Truncates a plugin's message. Where the disk is the cause, adds what to do about it.
void finish_message(wire::Ended& ended, const wire::Job& job);

/// What a plugin says is kept up to this many bytes.
inline constexpr size_t longest_message = 4096;
inline constexpr size_t longest_word = 100;

}  // namespace engine
