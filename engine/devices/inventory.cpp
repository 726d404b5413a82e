#include "devices/inventory.hpp"

#include <set>

#include "os/files.hpp"
#include "os/resources.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

constexpr int gpu_slots = 8;
// The rest is left to the system and the page cache.
constexpr double host_share = 0.9;

std::string processor_model() {
  const std::string info = try_read_file("/proc/cpuinfo").value_or("");
  const size_t colon = info.find(':', info.find("model name"));
  return colon == std::string::npos ? "CPU" : std::string(trim(info.substr(colon + 1, info.find('\n', colon) - colon)));
}

/// CUDA reads its list up to the first entry that names no card, and so does this.
std::set<size_t> visible_gpus(const std::vector<Device>& devices, const std::optional<std::string>& list) {
  std::set<size_t> visible;
  for (size_t index = 0; !list && index < devices.size(); ++index) {
    if (devices[index].is_gpu()) visible.insert(index);
  }
  for (const auto& part : split(list.value_or(""), ',')) {
    const std::string entry(trim(part));
    const auto named = std::ranges::find_if(devices, [&](const Device& device) {
      return device.card && (entry == std::to_string(device.card->index) ||
                             (entry.starts_with("GPU-") && device.card->uuid.starts_with(entry)));
    });
    if (named == devices.end()) break;
    visible.insert(static_cast<size_t>(named - devices.begin()));
  }
  return visible;
}

}  // namespace

Inventory Inventory::take(const Config& config, const Nvml& nvml) {
  static const std::string processor = processor_model();
  Inventory inventory{.host_total = Bytes(host_memory().total), .why_no_gpu = nvml.problem()};
  inventory.host_budget = config.host_memory.value_or(inventory.host_total * host_share);

  std::vector<std::string> cpus;
  for (const auto& device : config.devices) {
    if (device.name.starts_with("cpu:")) cpus.push_back(device.name);
  }
  if (cpus.empty()) cpus.emplace_back("cpu");
  const double share = 1.0 / static_cast<double>(cpus.size());
  const int cores = std::max(1, granted_cores() / static_cast<int>(cpus.size()));
  for (const auto& name : cpus)
    inventory.devices.push_back(
        {name, processor, {}, inventory.host_total, inventory.host_budget * share, cores, cores});
  for (const Card& card : nvml.cards())
    inventory.devices.push_back({fmt("cuda:{}", card.index), card.model, card, card.total, card.total, gpu_slots});

  // A card that is not here is passed over: one configuration may serve several machines.
  for (const auto& wanted : config.devices) {
    const auto index = inventory.index_of(wanted.name);
    if (!index) continue;
    Device& device = inventory.devices[*index];
    device.budget = std::min(wanted.memory.value_or(device.budget), device.total);
    device.share_with_others = wanted.share_with_others;
    device.slots = wanted.slots.value_or(device.slots);
    if (wanted.slots) device.threads = 0;
    if (!device.is_gpu() && !config.host_memory) inventory.host_budget = std::max(inventory.host_budget, device.budget);
  }
  return inventory;
}

std::optional<size_t> Inventory::index_of(const std::string& name) const {
  const auto found = std::ranges::find(devices, name, &Device::name);
  return found == devices.end() ? std::nullopt : std::optional(static_cast<size_t>(found - devices.begin()));
}

std::vector<size_t> Inventory::choose(const std::vector<std::string>& wanted, const std::optional<std::string>& visible,
                                      bool uses_cuda, int replicas) const {
  const std::set<size_t> gpus = visible_gpus(devices, visible);
  std::set<size_t> chosen;
  for (std::string name : wanted) {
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
