#pragma once

#include <engine_sdk/host.hpp>

#include "process.hpp"

// From an experiment to the program that it runs.
namespace command {

/// The default of fit.epochs, which stands for "as many as the program takes".
inline constexpr int64_t unlimited_epochs = 1000000;

/// Refuses a command that could not start, and names the files that it runs to the host.
void check_launch(engine_sdk::Host host);

/// Writes params.json in the run's folder, and says how to start the program.
Launch prepare_launch(engine_sdk::Host host);

}  // namespace command
