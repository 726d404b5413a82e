#include "api/request.hpp"

namespace engine {
namespace {

struct DevicesParameters {
  std::optional<std::string> disable;
  std::optional<std::string> enable;
};
BOOST_DESCRIBE_STRUCT(DevicesParameters, (), (disable, enable))

json::object public_device(const DeviceLedger& ledger, const scheduler::Snapshot& now, size_t index) {
  const Device& device = ledger.inventory.devices[index];
  Bytes reserved;
  json::array runs;
  double cores_in_use = 0;
  for (const auto& holding : now.holdings) {
    // A script with no context on its card is a run on the CPU.
    if (holding.is_absent ? now.first_cpu() != index : std::ranges::count(holding.devices, index) == 0) continue;
    cores_in_use +=
        ledger.reservations.at(holding.rank.id)->cores_in_use() / static_cast<double>(holding.devices.size());
    reserved += holding.reserved.device;
    runs.push_back(number(holding.rank.id));
  }
  const Bytes others =
      now.devices[index].is_in_host_memory() ? ledger.external_on_host : ledger.external_on(device).bytes;
  const int cores = device.compute > 0 ? device.compute : ledger.inventory.cores;
  const std::optional<double> utilization =
      device.is_gpu() ? ledger.external_on(device).utilization : std::min(cores_in_use / cores, 1.0);
  return {{"name", device.name},
          {"model", device.model},
          {"uuid", device.card ? json::value(device.card->uuid) : json::value()},
          {"total", device.total.count()},
          {"budget", device.budget.count()},
          {"reserved", reserved.count()},
          {"held_by_others", others.count()},
          {"unified", device.is_unified()},
          {"utilization", encode(utilization)},
          {"slots", now.devices[index].slots},
          {"has_fixed_slots", device.compute == 0 || now.devices[index].slots != device.slots},
          {"runs", runs},
          {"enabled", !ledger.disabled.contains(device.name)},
          {"closed", now.devices[index].closed.empty() ? json::value() : json::value(now.devices[index].closed)}};
}

}  // namespace

Task<json::value> handle_devices(Request& request) {
  auto parameters = request.as<DevicesParameters>();
  Backend& backend = request.backend;
  if (parameters.disable) backend.local.set_disabled(*parameters.disable, true);
  if (parameters.enable) backend.local.set_disabled(*parameters.enable, false);
  backend.dispatcher.plan_soon();
  co_await backend.monitor.sample_all();
  const scheduler::Snapshot now = backend.ledger.snapshot();
  json::array found;
  for (size_t index = 0; index < now.devices.size(); ++index) {
    json::object device = public_device(backend.ledger, now, index);
    if (!backend.ledger.inventory.devices[index].retired || !device.at("runs").as_array().empty())
      found.push_back(std::move(device));
  }
  co_return found;
}

}  // namespace engine
