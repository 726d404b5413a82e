#pragma once

#include "scheduler/ledger.hpp"

// How the people who share a machine take turns: whoever has the least of their share goes next.
namespace engine::scheduler {

/// The greater of their parts of the cards and of the host, over their weight.
double usage_of(const Sharing& sharing, Footprint total, double weight);

/// Whether they go before this supervisor, which has reserved `own`.
bool goes_first(const Sharing& sharing, const Person& person, const Wish& wish, Footprint own);

/// The room to leave for that wish: what it needs, or as much of that as is unreserved, where it is nearest to fitting.
/// Nothing where it would not fit even if those who have more than that person had left.
std::vector<Holding> room_to_keep(const Snapshot& snapshot, const Ledger& now, const Person& person, const Wish& wish);

/// What is left of this person's share of the cards and of the host, among those who hold or want any.
Footprint rest_of_share(const Sharing& sharing, Footprint own);

}  // namespace engine::scheduler
