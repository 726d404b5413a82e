#pragma once

#include <engine_sdk/abi.h>

#include "text/json.hpp"

namespace engine {

/// To a plugin, an engine_value is opaque. It is a node of JSON.
inline const engine_value* to_abi(const json::value* value) { return reinterpret_cast<const engine_value*>(value); }

/// Fills in the host's value_ functions.
void provide_value_accessors(engine_host& host);

}  // namespace engine
