#pragma once

#include <boost/describe/class.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "run/units.hpp"

// All that a supervisor tells the others on its machine. They may be of other versions, so add members and rename none.
namespace engine::sharing {

/// One run's reservation.
struct Claim {
  int64_t ticket = 0;              ///< the byte of the entry's file that its worker keeps locked
  std::vector<std::string> cards;  ///< by UUID
  Bytes on_card;                   ///< on each of those
  Bytes on_host;
  Bytes held_on_card;  ///< of those, what it has allocated
  Bytes held_on_host;
  bool exclusive = false;
  double since = 0;
};
BOOST_DESCRIBE_STRUCT(Claim, (), (ticket, cards, on_card, on_host, held_on_card, held_on_host, exclusive, since))

/// What its next run waits for.
struct Demand {
  std::map<std::string, Bytes> cards;  ///< that would do, and how much of each
  int64_t count = 0;                   ///< of those, at once
  Bytes on_host;
  bool exclusive = false;
  double since = 0;
};
BOOST_DESCRIBE_STRUCT(Demand, (), (cards, count, on_host, exclusive, since))

struct Entry {
  double renewed = 0;
  std::vector<Claim> claims;
  std::optional<Demand> demand;
  uint64_t cgroup = 0;  ///< the inode of the one that limits its memory
};
BOOST_DESCRIBE_STRUCT(Entry, (), (renewed, claims, demand, cgroup))

}  // namespace engine::sharing
