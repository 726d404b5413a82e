// The part of the planner that pauses runs for one that outranks them.
#include <algorithm>

#include "scheduler/planner.hpp"

namespace engine::scheduler {

bool Planner::outranks(const Request& request, const Holding& holding) {
  return holding.rank.priority < request.rank.priority ||
         (request.is_arriving && holding.rank.priority == request.rank.priority && holding.rank.id > request.rank.id);
}

std::optional<std::vector<Holding*>> Planner::victims_on(const Request& request, const Option& option) {
  std::vector<Holding*> victims;
  const auto fits_without_them = [&] {
    const auto stays = [&](const Holding& holding) {
      return !holding.leaving && std::ranges::count(victims, &holding) == 0;
    };
    return obstacle(Ledger::of(snapshot_, holdings_, stays), request, option);
  };
  // A measurement is about to give most of its memory back.
  const Obstacle first = fits_without_them();
  if (first == Obstacle::none) return victims;
  if (first == Obstacle::measuring) return std::nullopt;
  for (Holding& holding : holdings_) {
    const bool in_the_way = first == Obstacle::host_memory || std::ranges::count(holding.devices, option.device) > 0;
    if (in_the_way && holding.preemptible && !holding.leaving && outranks(request, holding))
      victims.push_back(&holding);
  }
  if (victims.empty() || fits_without_them() != Obstacle::none) return std::nullopt;
  // Spare all that can be spared, the most deserving first.
  std::ranges::sort(victims, [](const Holding* a, const Holding* b) { return a->rank.before(b->rank); });
  for (size_t index = 0; index < victims.size();) {
    Holding* spared = victims[index];
    victims.erase(victims.begin() + static_cast<ptrdiff_t>(index));
    if (fits_without_them() != Obstacle::none)
      victims.insert(victims.begin() + static_cast<ptrdiff_t>(index++), spared);
  }
  return victims;
}

std::vector<size_t> Planner::preempt_for(const Request& request) {
  const auto outranked = [&](const Holding& holding) { return outranks(request, holding); };
  if (clearing_ || std::ranges::none_of(holdings_, outranked)) return {};
  std::vector<std::pair<size_t, std::vector<Holding*>>> choices;
  for (const Option& option : request.options) {
    if (would_delay_backfiller(request, option)) continue;
    if (auto victims = victims_on(request, option)) choices.emplace_back(option.device, std::move(*victims));
  }
  if (choices.size() < request.replicas) return {};
  std::ranges::stable_sort(choices, {}, [](const auto& choice) { return choice.second.size(); });
  choices.resize(request.replicas);
  std::vector<size_t> cleared;
  for (const auto& [device, victims] : choices) {
    cleared.push_back(device);
    for (Holding* victim : victims) {
      if (!std::exchange(victim->leaving, true)) plan_.preemptions.push_back({victim->rank.id, request.rank.id});
    }
  }
  clearing_ = true;
  return cleared;
}

}  // namespace engine::scheduler
