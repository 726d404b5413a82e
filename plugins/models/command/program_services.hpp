#pragma once

#include <engine_sdk/directions.hpp>
#include <engine_sdk/host.hpp>
#include <map>
#include <ranges>

namespace command {

inline const engine_program_services& program_services(engine_sdk::Host host) {
  const auto* services =
      static_cast<const engine_program_services*>(host.get()->extension(host.get(), ENGINE_EXTENSION_PROGRAM, 1));
  if (services == nullptr || !ENGINE_HAS(services, engine_program_services, started))
    throw engine_sdk::Error("this engine is older than its `command` model. Install the two together.");
  return *services;
}

/// Calls one of those that are for a run under way, and passes on its error.
template <class Service, class... Arguments>
void tell_engine(engine_sdk::Host host, Service engine_program_services::* service, Arguments... arguments) {
  engine_sdk::throw_if_failed((program_services(host).*service)(host.get(), arguments...));
}

/// For the run's curves, and not for a report. A negative step is the run's own.
inline void log_by_step(engine_sdk::Host host, int64_t step, const std::map<std::string, double>& metrics) {
  const auto keys = metrics | std::views::keys;
  const auto numbers = metrics | std::views::values;
  const std::vector<std::string> names(keys.begin(), keys.end());
  const std::vector<double> values(numbers.begin(), numbers.end());
  tell_engine(host, &engine_program_services::log, step, engine_sdk::c_strings(names).data(), values.data());
}

}  // namespace command
