#pragma once

#include <algorithm>
#include <boost/describe/class.hpp>
#include <optional>

#include "run/units.hpp"

namespace engine {

/// Memory that a run takes, or is allowed.
struct Footprint {
  Bytes device;  ///< on each of its devices
  Bytes host;    ///< besides, for a run on a GPU

  bool operator==(const Footprint&) const = default;
};
BOOST_DESCRIBE_STRUCT(Footprint, (), (device, host))

inline Footprint larger_of(Footprint a, Footprint b) {
  return {std::max(a.device, b.device), std::max(a.host, b.host)};
}
inline Footprint smaller_of(Footprint a, Footprint b) {
  return {std::min(a.device, b.device), std::min(a.host, b.host)};
}
inline Footprint operator*(Footprint footprint, double factor) {
  return {footprint.device * factor, footprint.host * factor};
}

/// The compute that a run would use with the machine to itself, as far as that has been measured.
struct ComputeShare {
  std::optional<double> cores;
  std::optional<double> card;  ///< the part of the time for which it would keep each of its GPUs busy
};
BOOST_DESCRIBE_STRUCT(ComputeShare, (), (cores, card))

/// What is remembered of the runs that share a footprint key, on one model of device.
struct KnownFootprint {
  Footprint peak;               ///< 0 on the device if it could not be read: such a run gets the device to itself
  Bytes context;                ///< the part of a GPU footprint that is outside the allocator
  Bytes shard;                  ///< on Slurm: the least memory that a shard of a card has stood for; 0 without shards
  bool is_whole = false;        ///< one of them has run to its end
  bool has_no_context = false;  ///< they trained without using their card
  ComputeShare compute;
  bool can_resume = false;  ///< which a script shows only once it runs
};
BOOST_DESCRIBE_STRUCT(KnownFootprint, (), (peak, context, shard, is_whole, has_no_context, compute, can_resume))

}  // namespace engine
