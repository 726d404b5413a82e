// The part of the planner that says why a run waits, or can never start.
#include <algorithm>

#include "scheduler/compute.hpp"
#include "scheduler/planner.hpp"
#include "text/format.hpp"

namespace engine::scheduler {

std::string Planner::over_the_most(const Request& request, const Option& option) const {
  const Footprint& most = snapshot_.sharing.most;
  const Bytes on_host = least_on_host(request, option);
  const bool is_host = on_host > ledger_.allowance().host;
  const Bytes held = is_host ? most.host - ledger_.allowance().host : most.device - ledger_.allowance().device;
  return fmt("It needs {} of {} memory, and this machine's shares.toml allows each person {} in all.{}",
             human(is_host ? on_host : least_for(request, option).device * static_cast<double>(request.replicas)),
             is_host ? "host" : "GPU", human(is_host ? most.host : most.device),
             held.is_zero() ? "" : fmt(" You hold {}.", human(held)));
}

std::optional<std::string> Planner::why_impossible(const Request& request) const {
  const auto able =
      std::ranges::count_if(request.options, [&](const Option& option) { return could_ever_hold(request, option); });
  if (std::cmp_greater_equal(able, request.replicas) || request.options.size() < request.replicas) return std::nullopt;
  const Option* largest = nullptr;
  for (const Option& option : request.options) {
    if (!could_ever_hold(request, option) &&
        (largest == nullptr || device_of(option).budget > device_of(*largest).budget))
      largest = &option;
  }
  if (largest == nullptr) return std::nullopt;
  const Footprint need = least_for(request, *largest);
  const Device& device = device_of(*largest);
  if (!is_within(snapshot_.sharing.most, request, *largest)) return over_the_most(request, *largest);
  if (need.device > device.budget)
    return fmt("It needs {}, and {} has {} in all.", human(need.device), device.name, human(device.budget));
  return fmt("It needs {} of host memory, and there is {} in all.", human(least_on_host(request, *largest)),
             human(snapshot_.host_budget));
}

Wait Planner::explain(const Request& request) const {
  const RunId id = request.rank.id;
  const Option* nearest = nullptr;
  Obstacle worst = Obstacle::none;
  for (const Option& option : request.options) {
    const Obstacle found = could_ever_hold(request, option) ? obstacle_now(request, option) : Obstacle::none;
    const bool roomier =
        nearest != nullptr && found == worst && ledger_.free_on(option.device) > ledger_.free_on(nearest->device);
    if (found > worst || roomier) {
      worst = found;
      nearest = &option;
    }
  }
  if (nearest == nullptr)
    return {id, Reason::waiting_for_device, fmt("It needs {} at once.", count_of(request.replicas, "device"))};
  const Device& device = device_of(*nearest);
  const std::string& seat = snapshot_.devices[seat_of(*nearest)].name;
  const std::string neighbours = count_of(static_cast<size_t>(ledger_.load(seat_of(*nearest)).runs), "run");
  switch (worst) {
    case Obstacle::closed: return {id, Reason::waiting_for_device, fmt("{} is {}.", device.name, device.closed)};
    case Obstacle::allowance: return {id, Reason::waiting_for_memory, over_the_most(request, *nearest)};
    case Obstacle::exclusive:
      return {id, Reason::waiting_for_device,
              fmt("{} {}{}", device.name,
                  request.exclusive          ? "must be empty for it."
                  : device.is_for_one_person ? "serves one person at a time."
                                             : "is held by an exclusive run.",
                  people_on(nearest->device))};
    case Obstacle::slots: return {id, Reason::waiting_for_slot, fmt("{} is busy with {}.", seat, neighbours)};
    case Obstacle::compute: {
      const bool lacks_cores = seat == device.name && device.is_gpu &&
                               has_card_for(nearest->compute.card, ledger_.load(nearest->device).compute.card);
      return {id, Reason::waiting_for_compute,
              lacks_cores ? "The runs on GPUs keep every core busy, and one more would only slow them."
                          : fmt("{} is kept busy by {}, and one more would only slow it.", seat, neighbours)};
    }
    case Obstacle::kin:
      return {id, Reason::waiting_for_measurement,
              fmt("Another run has gone first on {}, and has yet to show how much of the card it needs.", device.name)};
    case Obstacle::reserved:
      return {id, Reason::waiting_for_memory,
              fmt("{} is being kept for run {}, which is ahead of it.", device.name, label(first_waiting_->rank.id))};
    case Obstacle::measuring:
      return {id, Reason::waiting_for_memory, fmt("Another run is being measured on {}.", device.name)};
    case Obstacle::host_memory:
      return {id, Reason::waiting_for_memory,
              fmt("It needs {} of host memory, and {} is unreserved.{}", human(least_on_host(request, *nearest)),
                  human(ledger_.free_on_host()), people_on(std::nullopt))};
    default: break;
  }
  const std::string others =
      device.held_by_others < mebibytes(64) ? "" : fmt("; other programs hold {}", human(device.held_by_others));
  return {id, Reason::waiting_for_memory,
          fmt("It needs {}{}, and the most that is unreserved is {}, on {}{}.{}",
              human(least_for(request, *nearest).device), nearest->need ? "" : " in which to be measured",
              human(ledger_.free_on(nearest->device)), device.name, others,
              people_on(device.is_gpu ? std::optional(nearest->device) : std::nullopt))};
}

std::string Planner::people_on(std::optional<size_t> card) const {
  std::vector<std::string> holders;
  for (const Person& person : snapshot_.sharing.people) {
    Bytes held = card ? Bytes() : person.total.host;
    for (const Holding& holding : person.holdings) {
      if (card && std::ranges::count(holding.devices, *card) > 0) held += holding.reserved.device;
    }
    if (!held.is_zero()) holders.push_back(fmt("{} has {}", person.name, human(held)));
  }
  std::string kept_for = host_kept_for_;
  if (card) kept_for = kept_for_.contains(*card) ? kept_for_.at(*card) : "";
  return (holders.empty() ? "" : fmt(" There, {}.", join(holders, ", and "))) +
         (kept_for.empty() ? "" : fmt(" Room is being kept for {}, who has less of their share.", kept_for));
}

}  // namespace engine::scheduler
