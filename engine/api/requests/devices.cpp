#include "api/request.hpp"
#include "os/users.hpp"

namespace engine {
namespace {

struct DevicesParameters {
  std::optional<std::string> disable;
  std::optional<std::string> enable;
};
BOOST_DESCRIBE_STRUCT(DevicesParameters, (), (disable, enable))

/// Other people's reservations on a card or on the host, and the programs outside the engine on a card.
json::array holders_of(const DeviceLedger& ledger, const Device& device) {
  struct Holder {
    Bytes bytes;
    int runs = 0;
    std::optional<double> since;
    bool is_waiting = false;
  };
  std::map<std::string, Holder> people;
  for (const sharing::Peer& peer : ledger.others.peers()) {
    for (const sharing::Claim& claim : peer.claims) {
      if (device.card && std::ranges::count(claim.cards, device.card->uuid) == 0) continue;
      Holder& holder = people[user_name(peer.owner)];
      holder.bytes += device.card ? claim.on_card : claim.on_host;
      holder.runs += 1;
      holder.since = std::min(holder.since.value_or(claim.since), claim.since);
    }
    const auto& demand = peer.demand;
    if (demand && (device.card ? demand->cards.contains(device.card->uuid) : demand->cards.empty()))
      people[user_name(peer.owner)].is_waiting = true;
  }
  json::array holders;
  const auto add = [&](const json::value& owner, const char* kind, const Holder& holder) {
    holders.push_back({{"owner", owner},
                       {"kind", kind},
                       {"bytes", holder.bytes.count()},
                       {"runs", holder.runs},
                       {"since", encode(holder.since)},
                       {"waiting", holder.is_waiting}});
  };
  for (const auto& [name, holder] : people) add(json::value(name), "engine", holder);
  const ExternalUsage external = ledger.external_on(device);
  Bytes unknown = external.bytes;
  for (const auto& [name, bytes] : external.by_owner) {
    add(json::value(name), "program", {bytes});
    unknown = unknown - bytes;
  }
  if (unknown >= mebibytes(64)) add({}, "program", {unknown});
  return holders;
}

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
          {"holders", device.is_gpu() || now.first_cpu() == index ? holders_of(ledger, device) : json::array()},
          {"problems", encode(std::vector(ledger.others.problems().begin(), ledger.others.problems().end()))},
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
