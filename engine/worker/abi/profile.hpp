#pragma once

#include <engine_sdk/abi.h>

#include "run/profile.hpp"

namespace engine {

/// The host's side of the profile extension. A worker has one model, and so one profile.
const engine_profile_extension* profile_extension();
const MemoryProfile& gathered_profile();

}  // namespace engine
