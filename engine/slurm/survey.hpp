#pragma once

#include <boost/describe/class.hpp>
#include <map>
#include <string>
#include <vector>

#include "run/units.hpp"

namespace engine::slurm {

/// What some partitions have to offer.
struct Offer {
  Bytes most_memory;  ///< on one node; 0 if Slurm does not know
  int most_gpus = 0;
  int shards_a_gpu = 0;  ///< the fewest, among the nodes that have shards
  int cores_a_gpu = 0;   ///< the fewest, among those that have GPUs
};
BOOST_DESCRIBE_STRUCT(Offer, (), (most_memory, most_gpus, shards_a_gpu, cores_a_gpu))

/// The cluster's nodes, as sinfo lists them.
class Survey {
 public:
  static std::vector<std::string> command();
  explicit Survey(std::string_view listing);

  /// `partitions` has commas between names, or is "" for the default. Throws a UsageError if one is not there.
  Offer offer_of(const std::string& partitions) const;
  /// 0 if it has none.
  int shards_a_gpu(const std::string& node) const;

 private:
  std::map<std::string, Offer> partitions_;
  std::map<std::string, int> shards_by_node_;
  std::string default_;
};

}  // namespace engine::slurm
