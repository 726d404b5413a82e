#pragma once

#include <engine_sdk/host.hpp>

namespace command {

/// The metrics that the experiment names as a monitor, that of [fit] first.
inline std::vector<std::string> monitored_metrics(engine_sdk::Host host) {
  std::vector<engine_sdk::Value> tables = host.experiment()["callbacks"].items();
  tables.insert(tables.begin(), host.experiment()["fit"]);
  std::vector<std::string> names;
  for (const engine_sdk::Value& table : tables) {
    const bool is_off = table["enabled"].exists() && !table["enabled"].boolean();
    if (table["monitor"].exists() && !is_off) names.push_back(table["monitor"].string());
  }
  for (const engine_sdk::Value& name : host.experiment()["fit"]["also_monitor"].items()) names.push_back(name.string());
  return names;
}

}  // namespace command
