#pragma once

#include "worker/abi/host.hpp"

// The host's side of the own_data extension. A worker has one model, and so one of these.
namespace engine {

/// Before the model's check. `origin` is the folder of the run that wrote init.weights, or "".
void open_own_data(const wire::Job& job, Host& host, const fs::path& origin);

/// After it, once the run's folder is locked: writes there what the model keeps, and says if its data has changed.
void commit_own_data();

/// Whether `folder` is a run's that has kept something.
bool keeps_own_data(const fs::path& folder);

/// As engine_host's `extension`.
const void* offer_own_data(const engine_host* host, const char* name, uint32_t revision);

}  // namespace engine
