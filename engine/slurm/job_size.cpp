#include "slurm/job_size.hpp"

#include "run/error.hpp"
#include "scheduler/growth.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

// A job cannot grow, and going over costs it its place in the queue, so the margin is wider than on this machine.
constexpr double resident_margin = 1.2;
constexpr Bytes resident_slack = mebibytes(64);

uint64_t pieces_to_cover(Bytes size, Bytes piece) { return (size + piece - Bytes(1)).count() / piece.count(); }

}  // namespace

bool wants_gpus(const Resources& resources, const Abilities& abilities, const slurm::Offer& offer) {
  bool may_use_cpu = false;
  bool may_use_gpu = false;
  for (const std::string& name : resources.device) {
    const std::string kind = split(name, ':').front();
    if (name != "auto" && kind != "cpu" && kind != "cuda")
      throw UsageError(fmt("there is no device '{}'.{}", name, suggest(name, {"auto", "cpu", "cuda"})));
    may_use_cpu = may_use_cpu || kind != "cuda";
    may_use_gpu = may_use_gpu || kind != "cpu";
  }
  const bool on_gpu = may_use_gpu && abilities.uses_cuda && offer.most_gpus > 0;
  if (!on_gpu && !may_use_cpu) {
    throw UsageError(abilities.uses_cuda
                         ? R"(it asks for a GPU, and its partition has none. Set slurm.partition, or use "cpu".)"
                         : R"(it asks for a GPU, and this build of the model has no CUDA. Build it with )"
                           R"(ENGINE_LIBTORCH=cuda12 or cuda13, or use "cpu".)");
  }
  if (on_gpu && resources.replicas > offer.most_gpus) {
    throw UsageError(fmt("it needs {} GPUs on one node, and no node of its partition has more than {}.",
                         resources.replicas, offer.most_gpus));
  }
  return on_gpu;
}

std::string model_on_slurm(const slurm::Settings& settings, bool on_gpu) {
  const std::string type = on_gpu && !settings.gpu_type.empty() ? ":" + settings.gpu_type : "";
  return fmt("slurm{}{}/{}{}", settings.partition.empty() ? "" : ":", settings.partition, on_gpu ? "cuda" : "cpu",
             type);
}

int cores_for_script(const slurm::Request& request, const slurm::Offer& offer) {
  constexpr int usual_cores_a_gpu = 4;
  if (request.settings.cpus) return request.cpus;
  // No more than its share of a node, which could otherwise leave cards idle.
  const int share = request.shards > 0 ? offer.cores_a_gpu * request.shards / offer.shards_a_gpu : offer.cores_a_gpu;
  return std::max(request.cpus, request.gpus * std::min(usual_cores_a_gpu, share));
}

slurm::Request size_job(const Resources& resources, const MemoryRecord& memory,
                        const std::optional<KnownFootprint>& expected, const slurm::Settings& settings,
                        const slurm::Offer& offer, bool on_gpu) {
  slurm::Request request{.settings = settings,
                         .cpus = settings.cpus.value_or(resources.threads * resources.replicas),
                         .slurm_counts_memory = !offer.most_memory.is_zero(),
                         .gpus = on_gpu ? resources.replicas : 0,
                         .whole_node = resources.exclusive && !on_gpu};
  const auto on_host = [&](Footprint footprint) {
    return on_gpu ? footprint.host : footprint.device * resources.replicas;
  };
  const Bytes likely = expected ? (on_host(expected->peak) * resident_margin) + resident_slack : settings.first_memory;
  request.memory = std::min(std::max(likely, on_host(memory.wanted)), offer.most_memory);
  if (const auto fixed = on_gpu ? resources.host_memory : resources.memory)
    request.memory = on_gpu ? *fixed : *fixed * resources.replicas;
  request.memory = mebibytes(pieces_to_cover(request.memory, mebibytes(1)));

  // One whose memory on the card could not be read gets a whole card.
  const bool may_share = request.gpus == 1 && !resources.exclusive && expected && !expected->shard.is_zero() &&
                         (resources.memory || !expected->peak.device.is_zero());
  if (!may_share) return request;
  const Bytes on_card =
      std::max(resources.memory.value_or(scheduler::with_margin(expected->peak, true).device), memory.wanted.device);
  const uint64_t shards = pieces_to_cover(on_card, expected->shard);
  if (std::cmp_less(shards, offer.shards_a_gpu)) request.shards = static_cast<int>(shards);
  return request;
}

}  // namespace engine
