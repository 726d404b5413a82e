#include "os/slurm_environment.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace engine::slurm {

Environment outside_any_job(Environment environment) {
  static const std::set<std::string> kept{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT",        "SLURM_ACCOUNT",
                                          "SLURM_QOS",  "SLURM_PARTITION",   "SLURM_RESERVATION"};
  static constexpr std::array dropped{
      "SLURM", "SRUN_", "SQUEUE_", "SINFO_", "SCANCEL_", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"};
  std::erase_if(environment, [](const Environment::value_type& entry) {
    return !kept.contains(entry.first) &&
           std::ranges::any_of(dropped, [&](const char* prefix) { return entry.first.starts_with(prefix); });
  });
  return environment;
}

}  // namespace engine::slurm
