#pragma once

#include <engine_sdk/param.hpp>

namespace command {

/// The sections of an experiment that runs a program.
engine_sdk::Params declared_sections();

}  // namespace command
