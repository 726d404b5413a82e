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
  int compute = 0;  ///< its cores, or 1 on a GPU; 0 where config.toml fixes its slots
  bool share_with_others = true;
  bool retired = false;  ///< config.toml no longer has it, and it is kept for the runs that are still on it

  bool is_gpu() const { return card.has_value(); }
  bool is_unified() const { return card && card->is_unified(); }
};

/// The machine's devices, as config.toml adjusts them.
struct Inventory {
  std::vector<Device> devices;
  Bytes host_total;
  Bytes host_budget;
  Bytes host_slack;  ///< by which config.toml has made that smaller than usual
  std::string why_no_gpu;
  std::vector<UnusableCard> unusable;
  int cores = 0;

  static Inventory take(const Config& config, const Nvml& nvml);

  std::optional<size_t> index_of(const std::string& name) const;
  std::optional<size_t> index_of_card(const std::string& uuid) const;

  /// The devices that a run may use. `wanted` is its resources.device, and `visible` its submitter's
  /// CUDA_VISIBLE_DEVICES. Throws a UsageError if there are fewer than `replicas`.
  std::vector<size_t> choose(const std::vector<std::string>& wanted, const std::optional<std::string>& visible,
                             bool uses_cuda, int replicas) const;
};

}  // namespace engine
