#include "scheduler/out_of_memory.hpp"

#include <map>

namespace engine::scheduler {

std::vector<Victim> choose_victims(const std::vector<Occupant>& occupants) {
  const auto size_of = [](const Occupant& occupant) { return std::max(occupant.excess.device, occupant.excess.host); };
  std::map<std::string, Occupant> worst;  // by device, or "" for the host
  for (const Occupant& occupant : occupants) {
    if (size_of(occupant).is_zero()) continue;
    Occupant& so_far = worst[occupant.excess.device.is_zero() ? "" : occupant.device];
    if (size_of(occupant) > size_of(so_far)) so_far = occupant;
  }
  std::vector<Victim> victims;
  for (const auto& [device, over] : worst) {
    const bool is_protected = !over.can_resume && over.could_fit;
    const Occupant* movable = nullptr;
    bool is_being_cleared = false;
    for (const Occupant& other : occupants) {
      if (!device.empty() && other.device != device) continue;
      is_being_cleared = is_being_cleared || (other.is_leaving && (is_protected || !size_of(other).is_zero()));
      // The lowest priority, and then the newest.
      if (is_protected && other.can_resume && (movable == nullptr || other.priority <= movable->priority))
        movable = &other;
    }
    if (!is_being_cleared)
      victims.push_back(movable != nullptr ? Victim{movable->run, {}, over.run} : Victim{over.run, over.excess});
  }
  return victims;
}

Verdict verdict_on(const Shortfall& shortfall) {
  const auto& [had, needed, fixed, most] = shortfall;
  if (fixed && (had >= *fixed || needed > *fixed)) return Verdict::over_fixed_size;
  return needed > most || had >= most * 0.99 ? Verdict::cannot_fit : Verdict::try_again;
}

Bytes next_request(const Shortfall& shortfall, Bytes last_request, bool can_grow) {
  if (can_grow) return std::max({last_request, shortfall.needed * 1.05, shortfall.had * 1.5});
  // From what it asked for, which a card with smaller shards may not have given.
  return std::max(std::max(shortfall.had, last_request) * 2, shortfall.needed * 1.2);
}

Bytes most_by_waiting(const Device& device, Bytes on_host) {
  if (device.is_in_host_memory()) return std::min(device.budget, on_host);
  // A program that holds a lot of a card may leave, and a display's little never does.
  const bool may_leave = device.held_by_others > std::max(device.budget * 0.05, gibibytes(1));
  return may_leave ? device.budget : device.budget - device.held_by_others;
}

}  // namespace engine::scheduler
