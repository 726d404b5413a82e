#include "slurm/survey.hpp"

#include <cstdlib>

#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine::slurm {
namespace {

/// Of a list such as "gpu:a100:4(S:0,1),shard:a100:32(S:0,1)".
int count_in(const std::string& resources, const std::string& kind) {
  std::string plain;
  int depth = 0;
  for (const char letter : resources) {
    depth += letter == '(' ? 1 : 0;
    if (depth == 0) plain += letter;
    depth -= letter == ')' ? 1 : 0;
  }
  int count = 0;
  for (const std::string& resource : split(plain, ',')) {
    const auto parts = split(resource, ':');
    if (parts.front() == kind) count += std::max(1, static_cast<int>(std::strtol(parts.back().c_str(), nullptr, 10)));
  }
  return count;
}

void widen(Offer& offer, const Offer& more) {
  offer.most_memory = std::max(offer.most_memory, more.most_memory);
  offer.most_gpus = std::max(offer.most_gpus, more.most_gpus);
  for (const auto share : {&Offer::shards_a_gpu, &Offer::cores_a_gpu}) {
    if (more.*share > 0 && (offer.*share == 0 || more.*share < offer.*share)) offer.*share = more.*share;
  }
}

}  // namespace

std::vector<std::string> Survey::command() {
  return {"sinfo", "--all", "--noheader", "--Node", "--format=%N|%P|%m|%G|%c"};
}

Survey::Survey(std::string_view listing) {
  for (const std::string& line : split(listing, '\n')) {
    auto fields = split(trim(line), '|');
    if (fields.size() != 5) continue;
    std::string& partition = fields[1];
    if (partition.ends_with('*')) {
      partition.pop_back();
      default_ = partition;
    }
    Offer node{mebibytes(std::strtoull(fields[2].c_str(), nullptr, 10)), count_in(fields[3], "gpu")};
    // That is the default, at a site that does not schedule memory.
    if (node.most_memory == mebibytes(1)) node.most_memory = {};
    if (node.most_gpus > 0) {
      node.shards_a_gpu = count_in(fields[3], "shard") / node.most_gpus;
      node.cores_a_gpu = std::max(1, static_cast<int>(std::strtol(fields[4].c_str(), nullptr, 10)) / node.most_gpus);
    }
    if (node.shards_a_gpu > 0) shards_by_node_[fields[0]] = node.shards_a_gpu;
    widen(partitions_[partition], node);
  }
}

Offer Survey::offer_of(const std::string& partitions) const {
  std::vector<std::string> all;
  all.reserve(partitions_.size());
  for (const auto& [name, offer] : partitions_) all.push_back(name);
  const std::string& asked = partitions.empty() ? default_ : partitions;
  Offer offer;
  // A site without a default routes jobs by rules of its own.
  for (const std::string& name : asked.empty() ? all : split(asked, ',')) {
    if (!partitions_.contains(name))
      throw UsageError(fmt("the cluster has no partition '{}'.{}", name, suggest(name, all)));
    widen(offer, partitions_.at(name));
  }
  return offer;
}

int Survey::shards_a_gpu(const std::string& node) const {
  const auto found = shards_by_node_.find(node);
  return found == shards_by_node_.end() ? 0 : found->second;
}

}  // namespace engine::slurm
