#pragma once

#include "experiment/experiment.hpp"
#include "run/record.hpp"
#include "slurm/request.hpp"
#include "slurm/survey.hpp"

// How much a run asks of Slurm. No I/O, and no clock.
namespace engine {

/// Slurm picks the cards, so "cuda:2" is any GPU. Throws a UsageError if resources.device cannot be had.
bool wants_gpus(const Resources& resources, const Abilities& abilities, const slurm::Offer& offer);

/// What footprints are remembered by, as a device's model is on this machine.
std::string model_on_slurm(const slurm::Settings& settings, bool on_gpu);

/// A script on a GPU has more cores than threads, for its data loaders.
int cores_for_script(const slurm::Request& request, const slurm::Offer& offer);

/// `expected` is what it is thought to take, if anything like it has been measured.
slurm::Request size_job(const Resources& resources, const MemoryRecord& memory,
                        const std::optional<KnownFootprint>& expected, const slurm::Settings& settings,
                        const slurm::Offer& offer, bool on_gpu);

}  // namespace engine
