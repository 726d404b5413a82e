#include "scheduler/turns.hpp"

namespace engine::scheduler {
namespace {

Footprint with_other_homes(const Sharing& sharing, Footprint own) {
  return {own.device + sharing.ours_elsewhere.device, own.host + sharing.ours_elsewhere.host};
}

}  // namespace

double usage_of(const Sharing& sharing, Footprint total, double weight) {
  const auto part = [](Bytes taken, Bytes all) {
    return static_cast<double>(taken.count()) / std::max(static_cast<double>(all.count()), 1.0);
  };
  return std::max(part(total.device, sharing.machine.device), part(total.host, sharing.machine.host)) / weight;
}

bool goes_first(const Sharing& sharing, const Person& person, const Wish& wish, Footprint own) {
  const double ours = usage_of(sharing, person.is_us ? own : with_other_homes(sharing, own), sharing.weight);
  return std::pair(usage_of(sharing, person.total, person.weight), wish.since) < std::pair(ours, sharing.waiting_since);
}

std::vector<Holding> room_to_keep(const Snapshot& snapshot, const Ledger& now, const Person& person, const Wish& wish) {
  const Sharing& sharing = snapshot.sharing;
  Ledger lasting(snapshot);
  for (const Person& other : sharing.people) {
    if (usage_of(sharing, other.total, other.weight) > usage_of(sharing, person.total, person.weight)) continue;
    for (const Holding& holding : other.holdings) lasting.add(holding);
  }
  auto cards = wish.cards;
  std::erase_if(cards, [&](const auto& card) {
    const Ledger::Load& load = lasting.load(card.first);
    return card.second > lasting.unreserved_on(card.first) || load.exclusive || (wish.exclusive && load.foreign > 0);
  });
  if (cards.size() < wish.count || wish.host > lasting.unreserved_on_host()) return {};
  // Every supervisor must come to the same cards, or room would gather on several.
  std::ranges::sort(cards, {}, [&](const auto& card) {
    const Ledger::Load& load = now.load(card.first);
    return std::tuple(wish.exclusive ? load.runs + load.foreign : 0, card.second - now.unreserved_on(card.first),
                      card.first);
  });
  cards.resize(wish.count);

  std::vector<Holding> kept{
      {.reserved = {{}, std::min(wish.host, now.unreserved_on_host())}, .preemptible = false, .is_foreign = true}};
  for (const auto& [card, size] : cards)
    kept.push_back({.devices = {card},
                    .reserved = {std::min(size, now.unreserved_on(card)), {}},
                    .exclusive = wish.exclusive,
                    .preemptible = false,
                    .is_foreign = true});
  return kept;
}

Footprint rest_of_share(const Sharing& sharing, Footprint own) {
  double weights = sharing.weight;
  for (const Person& person : sharing.people) {
    if (!person.is_us && (!person.holdings.empty() || !person.wishes.empty())) weights += person.weight;
  }
  if (weights == sharing.weight) return {Bytes(UINT64_MAX), Bytes(UINT64_MAX)};
  const Footprint share = sharing.machine * (sharing.weight / weights);
  const Footprint taken = with_other_homes(sharing, own);
  return {share.device - taken.device, share.host - taken.host};
}

}  // namespace engine::scheduler
