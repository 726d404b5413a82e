#pragma once

#include <optional>
#include <string>
#include <vector>

#include "devices/nvml.hpp"
#include "home/config.hpp"

namespace engine {

struct Device {
  std::string name;
  std::string model;
  std::optional<Card> card;  ///< of a GPU
  Bytes total;
  Bytes budget;
  int slots = 1;
  int threads = 0;  ///< that its runs may have between them; 0: any number
  bool share_with_others = true;
  bool retired = false;  ///< config.toml no longer has it, and it is kept for the runs that are still on it

  bool is_gpu() const { return card.has_value(); }
};

/// The machine's devices, as config.toml adjusts them.
struct Inventory {
  std::vector<Device> devices;
  Bytes host_total;
  Bytes host_budget;
  std::string why_no_gpu;

  static Inventory take(const Config& config, const Nvml& nvml);

  std::optional<size_t> index_of(const std::string& name) const;

  /// The devices that a run may use. `wanted` is its resources.device, and `visible` its submitter's
  /// CUDA_VISIBLE_DEVICES. Throws a UsageError if there are fewer than `replicas`.
  std::vector<size_t> choose(const std::vector<std::string>& wanted, const std::optional<std::string>& visible,
                             bool uses_cuda, int replicas) const;
};

}  // namespace engine
