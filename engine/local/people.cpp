#include "local/people.hpp"

#include <unistd.h>

#include "os/users.hpp"

namespace engine {
namespace {

Bytes beyond(Bytes& slack, Bytes size) { return size - std::exchange(slack, slack - size); }

scheduler::Wish wish_for(const sharing::Demand& demand, const Inventory& inventory) {
  scheduler::Wish wish{.count = static_cast<size_t>(demand.count),
                       .host = demand.on_host,
                       .exclusive = demand.exclusive,
                       .since = demand.since};
  for (const auto& [uuid, size] : demand.cards) {
    if (const auto index = inventory.index_of_card(uuid)) wish.cards.emplace_back(*index, size);
  }
  return wish;
}

}  // namespace

scheduler::Sharing sharing_of(const sharing::SharedFolder& folder, const Inventory& inventory, std::vector<Bytes> slack,
                              Bytes host_slack) {
  const sharing::Shares& shares = folder.shares();
  scheduler::Sharing sharing{.weight = shares.weights.empty() ? 1 : shares.weight_of(user_name(::getuid())),
                             .machine = {{}, inventory.host_total}};
  sharing.most = {shares.most_on_cards.value_or(sharing.most.device), shares.most_on_host.value_or(sharing.most.host)};
  for (const Device& device : inventory.devices) {
    if (device.is_gpu()) sharing.machine.device += device.total;
  }
  Bytes beyond_limit;
  for (const sharing::Peer& peer : folder.peers()) beyond_limit = std::max(beyond_limit, peer.room_beyond_our_limit);
  sharing.machine.host += beyond_limit;
  // More homes give nobody a greater share.
  std::map<uid_t, size_t> known;
  for (const sharing::Peer& peer : folder.peers()) {
    const bool is_us = peer.owner == ::getuid();
    if (is_us || !known.contains(peer.owner)) {
      known[peer.owner] = sharing.people.size();
      const std::string name = user_name(peer.owner);
      sharing.people.push_back({is_us ? name + " (another ENGINE_HOME)" : name, shares.weight_of(name), is_us});
    }
    scheduler::Person& person = sharing.people[known.at(peer.owner)];
    for (const sharing::Claim& claim : peer.claims) {
      person.total.host += claim.on_host;
      const Bytes within_limit =
          peer.room_beyond_our_limit.is_zero() ? claim.on_host : beyond(beyond_limit, claim.on_host);
      person.holdings.push_back({.reserved = {{}, beyond(host_slack, within_limit)}, .is_foreign = true});
      for (const std::string& uuid : claim.cards) {
        const auto index = inventory.index_of_card(uuid);
        if (!index) continue;
        person.total.device += claim.on_card;
        if (inventory.devices[*index].is_unified()) person.total.host += claim.on_card;
        person.holdings.push_back({.devices = {*index},
                                   .reserved = {beyond(slack[*index], claim.on_card), {}},
                                   .exclusive = claim.exclusive,
                                   .is_foreign = true});
      }
    }
    if (const auto& demand = peer.demand) person.wishes.push_back(wish_for(*demand, inventory));
    if (is_us)
      sharing.ours_elsewhere = {sharing.ours_elsewhere.device + person.total.device,
                                sharing.ours_elsewhere.host + person.total.host};
  }
  return sharing;
}

sharing::Demand demand_for(const scheduler::Wish& wish, const Inventory& inventory) {
  sharing::Demand demand{.count = static_cast<int64_t>(wish.count),
                         .on_host = wish.host,
                         .exclusive = wish.exclusive,
                         .since = wish.since};
  for (const auto& [index, size] : wish.cards) {
    if (const auto& card = inventory.devices[index].card) demand.cards[card->uuid] = size;
  }
  return demand;
}

}  // namespace engine
