#pragma once

#include "process.hpp"

// Starts a Python script in a fork of a warm interpreter. sdk/python/engine_warm is the other side.
//
// The spare is sent its launch as words that each end in a zero byte. It answers "+" and what it has loaded, or
// "-" and why it cannot stand for a fresh interpreter.
namespace command {

/// Gives the script's process. 0 if it is to start afresh, and then a warm interpreter may be started for later runs.
pid_t start_warm(engine_sdk::Host host, const Launch& launch, const std::string& output_path);

}  // namespace command
