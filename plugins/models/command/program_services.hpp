#pragma once

#include <engine_sdk/host.hpp>

namespace command {

inline const engine_program_services& program_services(engine_sdk::Host host) {
  const void* services = host.get()->extension(host.get(), ENGINE_EXTENSION_PROGRAM, 1);
  if (services == nullptr)
    throw engine_sdk::Error("this engine is older than its `command` model. Install the two together.");
  return *static_cast<const engine_program_services*>(services);
}

}  // namespace command
