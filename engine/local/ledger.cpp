#include "local/ledger.hpp"

#include "local/people.hpp"
#include "local/reservation.hpp"
#include "runs/attempt.hpp"
#include "scheduler/growth.hpp"
#include "scheduler/ledger.hpp"
#include "text/format.hpp"

namespace engine {

scheduler::Snapshot DeviceLedger::snapshot() const {
  // Other programs take first from what the budget leaves out.
  scheduler::Snapshot snapshot{.host_budget = inventory.host_budget,
                               .host_held_by_others = external_on_host - (inventory.host_total - inventory.host_budget),
                               .cores = inventory.cores};
  std::vector<Bytes> slack;
  for (const Device& device : inventory.devices) {
    const ExternalUsage external = external_on(device);
    slack.push_back(device.total - device.budget - external.bytes);
    std::string closed;
    if (external.has_outsider && !device.share_with_others)
      closed = "in use by another program, and share_with_others is false";
    const bool is_taken = external.has_outsider && external.mode == ComputeMode::exclusive;
    if (is_taken) closed = "in exclusive-process mode, and in use by another program";
    if (external.mode == ComputeMode::prohibited) closed = "in a compute mode that prohibits all use";
    if (health.is_set_aside(device.name))
      closed = fmt("set aside for {}, since {} starts in a row have failed on it", human(CardHealth::time_out),
                   CardHealth::strikes_allowed);
    if (external.card_is_silent) closed = "not answering";
    if (disabled.contains(device.name)) closed = "disabled";
    if (device.retired) closed = "no longer in config.toml";
    snapshot.devices.push_back({device.name, device.is_gpu(), device.budget,
                                external.bytes - (device.total - device.budget),
                                external.mode == ComputeMode::exclusive ? 1 : device.slots, device.compute, closed,
                                device.is_unified(), is_taken || external.mode == ComputeMode::prohibited,
                                !device.share_with_others || external.mode == ComputeMode::exclusive});
  }
  for (const auto& [id, run] : runs_.active()) {
    const RunRecord& record = run->record;
    if (!reservations.contains(id)) continue;
    scheduler::Holding holding{.rank = {run->resources.priority, record.submission, record.memory.reserved.device, id},
                               .reserved = record.memory.reserved,
                               .exclusive = run->resources.exclusive,
                               .preemptible = run->is_preemptible(),
                               .leaving = !run->attempt || run->attempt->is_leaving()};
    for (const auto& name : record.devices) {
      if (const auto index = inventory.index_of(name)) holding.devices.push_back(*index);
    }
    reservations.at(id)->describe_in(holding);
    snapshot.holdings.push_back(std::move(holding));
  }
  const Bytes left_out = inventory.host_total - inventory.host_budget - external_on_host;
  snapshot.sharing = sharing_of(others, inventory, std::move(slack), std::min(inventory.host_slack, left_out));
  return snapshot;
}

std::vector<size_t> DeviceLedger::options_of(const RunSpec& spec, const Resources& resources) const {
  return inventory.choose(resources.device, spec.submitter.visible_devices, spec.abilities.uses_cuda,
                          resources.replicas);
}

ExternalUsage DeviceLedger::external_on(const Device& device) const {
  return device.card && external_on_cards.contains(device.card->index) ? external_on_cards.at(device.card->index)
                                                                       : ExternalUsage{};
}

void DeviceLedger::update_caps() const {
  if (std::ranges::none_of(reservations, [](const auto& entry) { return entry.second->can_be_capped(); })) return;
  const scheduler::Snapshot now = snapshot();
  const auto all = scheduler::Ledger::of(now, now.holdings, [](const auto&) { return true; });
  for (const scheduler::Holding& holding : now.holdings) {
    Reservation& reservation = *reservations.at(holding.rank.id);
    if (!reservation.can_be_capped()) continue;
    // As much as it would be given if it grew.
    const auto most = scheduler::grow(now, holding.rank.id, {}, {now.devices[holding.devices.front()].budget, {}});
    const bool has_neighbours = std::ranges::any_of(
        holding.devices, [&](size_t device) { return all.load(device).runs + all.load(device).foreign > 1; });
    reservation.update_cap(
        has_neighbours && most ? std::optional(most->back().reserved.device - holding.reserved.device) : std::nullopt);
  }
}

bool DeviceLedger::grow(RunId run, Footprint need, Footprint wanted) {
  bool has_grown = false;
  // Its worker cannot wait for a turn.
  take_turn([&](bool) {
    const auto resizes = scheduler::grow(snapshot(), run, need, wanted);
    if (!resizes) return;
    for (const auto& resize : *resizes) reservations.at(resize.run)->resize(resize.reserved);
    has_grown = true;
  });
  return has_grown;
}

void DeviceLedger::take_turn(const std::function<void(bool is_ours)>& decide) {
  const auto end_turn = [&] {
    sharing::Entry own{.demand = demand};
    for (const auto& [id, reservation] : reservations) own.claims.push_back(reservation->claim());
    others.end_turn(std::move(own));
  };
  try {
    decide(others.begin_turn());
  } catch (...) {
    end_turn();
    throw;
  }
  if (others.is_joined()) end_turn();
  for (const std::string& problem : others.problems()) {
    if (logged_.size() < 100 && logged_.insert(problem).second) log_line(problem);
  }
}

}  // namespace engine
