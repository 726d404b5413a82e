#pragma once

#include <engine_sdk/abi.h>

namespace engine {

/// The host's side of ENGINE_EXTENSION_PROGRAM.
const engine_program_services* program_extension();

}  // namespace engine
