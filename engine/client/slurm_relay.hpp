#pragma once

#include "home/claim.hpp"

// How a command reaches a supervisor that runs in a Slurm job: through a step of that job.
namespace engine::client {

/// A stream that leads to the supervisor's socket, with `hello` first in `received`. Throws if it cannot be reached.
Fd connect_through_slurm(const Home& home, const Claimant& claimant, std::string& received);

/// The far end, which joins standard input and output to the socket.
int relay(const Home& home);

}  // namespace engine::client
