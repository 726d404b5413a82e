#pragma once

#include <filesystem>

#include "../invocation.hpp"
#include "process.hpp"

// From an experiment to the program that it runs.
namespace command {

/// The files that `command` names.
std::vector<std::filesystem::path> scripts_in(engine_sdk::Host host, const Invocation& invocation);

/// Refuses a command that could not start, and names the files that it runs to the host.
void check_launch(engine_sdk::Host host, const Invocation& invocation);

/// Writes params.json in the run's folder, and says how to start the program.
Launch prepare_launch(engine_sdk::Host host, const Invocation& invocation);

}  // namespace command
