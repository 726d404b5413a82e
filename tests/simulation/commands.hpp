#pragma once

#include "simulation/world.hpp"

// What an operator asks of the supervisor. Each starts a command, and does not wait for its answer.
namespace engine::simulation {

/// Any, for any run or sweep, whether it makes sense or not.
void give_a_command(World& world);
void enable_devices(World& world);
void resume_everything(World& world);

}  // namespace engine::simulation
