#include "devices/inventory.hpp"

#include <set>

#include "os/files.hpp"
#include "os/resources.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

// The most, however little compute the runs use.
constexpr int gpu_slots = 32;
constexpr int slots_per_core = 64;
// The rest is left to the system and the page cache.
constexpr double host_share = 0.9;

std::string processor_model() {
  const std::string info = try_read_file("/proc/cpuinfo").value_or("");
  const size_t colon = info.find(':', info.find("model name"));
  return colon == std::string::npos ? "CPU" : std::string(trim(info.substr(colon + 1, info.find('\n', colon) - colon)));
}

struct VisibleCards {
  std::set<size_t> usable;
  std::string problem;  ///< with one of the others
};

/// CUDA reads its list up to the first entry that names no card, and so does this.
VisibleCards visible_cards(const Inventory& inventory, const std::optional<std::string>& list) {
  const std::vector<Device>& devices = inventory.devices;
  VisibleCards visible;
  if (!list) {
    for (size_t index = 0; index < devices.size(); ++index) {
      if (devices[index].is_gpu()) visible.usable.insert(index);
    }
    if (!inventory.unusable.empty()) visible.problem = inventory.unusable.front().why;
    return visible;
  }
  for (const auto& part : split(*list, ',')) {
    const std::string entry(trim(part));
    if (entry.empty() || entry.starts_with('-')) break;
    const auto names = [&](unsigned index, const std::string& uuid) {
      return entry == std::to_string(index) || (entry.starts_with("GPU-") && uuid.starts_with(entry));
    };
    const auto usable = std::ranges::find_if(
        devices, [&](const Device& device) { return device.card && names(device.card->index, device.card->uuid); });
    const auto unusable = std::ranges::find_if(inventory.unusable, [&](const UnusableCard& card) {
      return !card.index || entry.starts_with("MIG-") || names(*card.index, card.uuid);
    });
    if (usable != devices.end()) {
      visible.usable.insert(static_cast<size_t>(usable - devices.begin()));
    } else if (unusable != inventory.unusable.end()) {
      visible.problem = unusable->why;
    } else {
      break;
    }
  }
  return visible;
}

}  // namespace

Inventory Inventory::take(const Config& config, const Nvml& nvml) {
  static const std::string processor = processor_model();
  Inventory inventory{.host_total = Bytes(host_memory().total),
                      .why_no_gpu = nvml.problem(),
                      .unusable = nvml.unusable(),
                      .cores = granted_cores()};
  inventory.host_budget = config.host_memory.value_or(inventory.host_total * host_share);

  std::vector<std::string> cpus;
  for (const auto& device : config.devices) {
    if (device.name.starts_with("cpu:")) cpus.push_back(device.name);
  }
  if (cpus.empty()) cpus.emplace_back("cpu");
  const double share = 1.0 / static_cast<double>(cpus.size());
  const int cores = std::max(1, inventory.cores / static_cast<int>(cpus.size()));
  for (const auto& name : cpus)
    inventory.devices.push_back(
        {name, processor, {}, inventory.host_total, inventory.host_budget * share, slots_per_core * cores, cores});
  for (const Card& card : nvml.cards()) {
    inventory.devices.push_back({fmt("cuda:{}", card.index), card.model, card,
                                 card.is_unified() ? inventory.host_total : card.total,
                                 card.is_unified() ? inventory.host_budget : card.total, gpu_slots, 1});
  }

  // A card that is not here is passed over: one configuration may serve several machines.
  for (const auto& wanted : config.devices) {
    const auto index = inventory.index_of(wanted.name);
    if (!index) continue;
    Device& device = inventory.devices[*index];
    device.budget = std::min(wanted.memory.value_or(device.budget), device.total);
    device.share_with_others = wanted.share_with_others;
    device.slots = wanted.slots.value_or(device.slots);
    if (wanted.slots) device.compute = 0;
    if (!device.is_gpu() && !config.host_memory) inventory.host_budget = std::max(inventory.host_budget, device.budget);
  }
  inventory.host_slack = (inventory.host_total * host_share) - inventory.host_budget;
  return inventory;
}

std::optional<size_t> Inventory::index_of(const std::string& name) const {
  const auto found = std::ranges::find(devices, name, &Device::name);
  return found == devices.end() ? std::nullopt : std::optional(static_cast<size_t>(found - devices.begin()));
}

std::optional<size_t> Inventory::index_of_card(const std::string& uuid) const {
  const auto found =
      std::ranges::find_if(devices, [&](const Device& device) { return device.card && device.card->uuid == uuid; });
  return found == devices.end() ? std::nullopt : std::optional(static_cast<size_t>(found - devices.begin()));
}

std::vector<size_t> Inventory::choose(const std::vector<std::string>& wanted, const std::optional<std::string>& visible,
                                      bool uses_cuda, int replicas) const {
  const VisibleCards cards = visible_cards(*this, visible);
  const std::set<size_t>& gpus = cards.usable;
  std::set<size_t> chosen;
  for (std::string name : wanted) {
    if (name == "auto" && uses_cuda && gpus.empty() && !cards.problem.empty()) {
      throw UsageError(
          fmt(R"(this machine has a GPU, but {}. To train on the CPU, use `--device cpu` or resources.device = "cpu".)",
              cards.problem));
    }
    for (const UnusableCard& card : unusable) {
      if (card.index && name == fmt("cuda:{}", *card.index)) throw UsageError(card.why + ".");
    }
    if (name == "auto") name = uses_cuda && !gpus.empty() ? "cuda" : "cpu";
    std::vector<size_t> matches;
    std::vector<std::string> names{"auto"};
    for (size_t index = 0; index < devices.size(); ++index) {
      if (devices[index].retired) continue;
      if (devices[index].name == name || devices[index].name.starts_with(name + ":")) matches.push_back(index);
      names.push_back(devices[index].name);
    }
    const bool wants_gpu = name == "cuda" || name.starts_with("cuda:");
    if (wants_gpu && !devices.back().is_gpu())
      throw UsageError(
          fmt(R"('{}' asks for a GPU, and there is none: {}. Use "cpu" or "auto", with no resources.gpus.)", name,
              why_no_gpu));
    if (devices.back().is_gpu()) names.emplace_back("cuda");
    if (matches.empty()) throw UsageError(fmt("there is no device '{}'.{}", name, suggest(name, names)));
    if (wants_gpu) std::erase_if(matches, [&](size_t index) { return !gpus.contains(index); });
    if (matches.empty() && name == "cuda" && !cards.problem.empty()) throw UsageError(cards.problem + ".");
    if (matches.empty()) {
      throw UsageError(fmt("CUDA_VISIBLE_DEVICES='{}' hides {}. GPUs are numbered as nvidia-smi numbers them.",
                           visible.value_or(""), name == "cuda" ? "every GPU" : name));
    }
    if (wants_gpu && !uses_cuda) {
      throw UsageError(fmt(
          R"('{}' asks for a GPU, and this build of the model has no CUDA. Build it against a CUDA libtorch, or use "cpu".)",
          name));
    }
    chosen.insert(matches.begin(), matches.end());
  }
  if (std::cmp_less(chosen.size(), replicas)) {
    throw UsageError(
        fmt("it needs {}, and may use {}.", count_of(static_cast<size_t>(replicas), "device"), chosen.size()));
  }
  if (replicas > 1 && devices[*chosen.begin()].is_gpu() != devices[*chosen.rbegin()].is_gpu())
    throw UsageError("replicas cannot mix CPUs and GPUs.");
  return {chosen.begin(), chosen.end()};
}

}  // namespace engine
