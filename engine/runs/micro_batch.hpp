#pragma once

#include "runs/run.hpp"

namespace engine {

/// Its fit.micro_batch_size is "auto", and may yet be halved.
bool is_choosing_micro_batch(const Run& run);

/// The out-of-memory fallback: it starts afresh with half as many rows at once. Gives a sentence that says so.
std::string halve_micro_batch(Run& run);

}  // namespace engine
