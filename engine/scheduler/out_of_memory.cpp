#include "scheduler/out_of_memory.hpp"

#include <map>
#include <set>

namespace engine::scheduler {

std::vector<Overrun> choose_victims(const std::vector<Overrun>& overruns) {
  const auto size_of = [](const Overrun& overrun) { return std::max(overrun.excess.device, overrun.excess.host); };
  std::map<std::string, Overrun> worst;
  std::set<std::string> being_cleared;
  for (const Overrun& overrun : overruns) {
    const std::string pool = overrun.excess.device.is_zero() ? "host" : overrun.device;
    if (overrun.is_leaving) being_cleared.insert(pool);
    if (size_of(overrun) > size_of(worst[pool])) worst[pool] = overrun;
  }
  std::vector<Overrun> victims;
  for (const auto& [pool, overrun] : worst) {
    if (!being_cleared.contains(pool)) victims.push_back(overrun);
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
  if (!device.is_gpu) return std::min(device.budget, on_host);
  // A program that holds a lot of a card may leave, and a display's little never does.
  const bool may_leave = device.held_by_others > std::max(device.budget * 0.05, gibibytes(1));
  return may_leave ? device.budget : device.budget - device.held_by_others;
}

}  // namespace engine::scheduler
