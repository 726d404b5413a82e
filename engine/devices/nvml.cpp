#include "devices/nvml.hpp"

// So that the header declares every version of a function.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <array>
#include <boost/dll/shared_library.hpp>

#include "text/format.hpp"

namespace engine {

struct Nvml::Api {
  template <class Function>
  Function* find(const char* name) const {
    if (!library.has(name)) throw std::runtime_error(fmt("the NVIDIA driver is too old: it lacks {}", name));
    return &library.get<Function>(name);
  }

  boost::dll::shared_library library;
#define ENGINE_NVML(function) decltype(::function)* function = find<decltype(::function)>(#function)
  ENGINE_NVML(nvmlInit_v2);
  ENGINE_NVML(nvmlShutdown);
  ENGINE_NVML(nvmlErrorString);
  ENGINE_NVML(nvmlSystemGetDriverVersion);
  ENGINE_NVML(nvmlDeviceGetCount_v2);
  ENGINE_NVML(nvmlDeviceGetHandleByIndex_v2);
  ENGINE_NVML(nvmlDeviceGetUUID);
  ENGINE_NVML(nvmlDeviceGetName);
  ENGINE_NVML(nvmlDeviceGetMigMode);
  ENGINE_NVML(nvmlDeviceGetComputeMode);
  ENGINE_NVML(nvmlDeviceGetUtilizationRates);
  ENGINE_NVML(nvmlDeviceGetMemoryInfo_v2);
  ENGINE_NVML(nvmlDeviceGetComputeRunningProcesses_v3);
#undef ENGINE_NVML

  bool is_started = false;

  void expect(nvmlReturn_t status) const {
    if (status != NVML_SUCCESS) throw std::runtime_error(fmt("the NVIDIA driver says: {}", nvmlErrorString(status)));
  }

  /// All 0 where its memory is the host's.
  nvmlReturn_t read_memory(nvmlDevice_t device, nvmlMemory_v2_t& memory) const {
    memory.version = nvmlMemory_v2;
    const nvmlReturn_t status = nvmlDeviceGetMemoryInfo_v2(device, &memory);
    return status == NVML_ERROR_NOT_SUPPORTED ? NVML_SUCCESS : status;
  }

  /// Fills in as much as it can, and throws if the card cannot be used.
  void identify(Card& card) const {
    nvmlDevice_t device = nullptr;
    std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE> uuid{};
    std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE> name{};
    nvmlMemory_v2_t memory{};
    expect(nvmlDeviceGetHandleByIndex_v2(card.index, &device));
    expect(nvmlDeviceGetUUID(device, uuid.data(), uuid.size()));
    card.uuid = uuid.data();
    // Its figures would be those of the whole card, and CUDA would give a run only one instance.
    unsigned mode = NVML_DEVICE_MIG_DISABLE;
    unsigned pending = 0;
    if (nvmlDeviceGetMigMode(device, &mode, &pending) == NVML_SUCCESS && mode == NVML_DEVICE_MIG_ENABLE)
      throw std::runtime_error("it is in MIG mode, which the engine does not support");
    expect(nvmlDeviceGetName(device, name.data(), name.size()));
    expect(read_memory(device, memory));
    card.model = name.data();
    card.total = Bytes(memory.total) - Bytes(memory.reserved);
  }
};

Nvml::Nvml() {
  try {
    discover();
  } catch (const std::exception& error) {
    unusable_.push_back({.why = error.what()});
  }
  if (cards_.empty() && !unusable_.empty()) problem_ = unusable_.back().why;
}

Nvml::~Nvml() {
  if (api_ && api_->is_started) api_->nvmlShutdown();
}

void Nvml::discover() {
  std::error_code error;
  boost::dll::shared_library library("libnvidia-ml.so.1", boost::dll::load_mode::search_system_folders, error);
  if (error) {
    problem_ = "the NVIDIA driver's libnvidia-ml.so.1 is not installed";
    return;
  }
  api_ = std::make_unique<Api>(std::move(library));

  const nvmlReturn_t status = api_->nvmlInit_v2();
  // As on a login node, which has the libraries and no card.
  if (status == NVML_ERROR_DRIVER_NOT_LOADED) {
    problem_ = fmt("the NVIDIA driver says: {}", api_->nvmlErrorString(status));
    return;
  }
  api_->expect(status);
  api_->is_started = true;
  // Drivers 535.43 to 535.86 give version 3 a longer struct than the header does. Version 2 has the header's.
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{};
  api_->nvmlSystemGetDriverVersion(version.data(), version.size());
  if (std::string_view(version.data()).starts_with("535.")) {
    api_->nvmlDeviceGetComputeRunningProcesses_v3 =
        api_->find<decltype(::nvmlDeviceGetComputeRunningProcesses_v2)>("nvmlDeviceGetComputeRunningProcesses_v2");
  }

  unsigned count = 0;
  api_->expect(api_->nvmlDeviceGetCount_v2(&count));
  if (count == 0) problem_ = "the NVIDIA driver shows no card";
  // A card that this user may not open is skipped, and the others keep their numbers.
  for (unsigned index = 0; index < count; ++index) {
    Card card{.index = index};
    try {
      api_->identify(card);
      cards_.push_back(card);
    } catch (const std::runtime_error& problem) {
      unusable_.push_back({index, card.uuid, fmt("cuda:{} cannot be used, since {}", index, problem.what())});
    }
  }
}

std::optional<CardReading> Nvml::read(unsigned index) const {
  nvmlDevice_t device = nullptr;
  if (!api_ || api_->nvmlDeviceGetHandleByIndex_v2(index, &device) != NVML_SUCCESS) return std::nullopt;
  nvmlMemory_v2_t memory{};
  if (api_->read_memory(device, memory) != NVML_SUCCESS) return std::nullopt;
  CardReading reading{.used = Bytes(memory.total) - Bytes(memory.reserved) - Bytes(memory.free)};

  if (nvmlComputeMode_t mode{};
      api_->nvmlDeviceGetComputeMode(device, &mode) == NVML_SUCCESS && mode != NVML_COMPUTEMODE_DEFAULT)
    reading.mode = mode == NVML_COMPUTEMODE_PROHIBITED ? ComputeMode::prohibited : ComputeMode::exclusive;
  if (nvmlUtilization_t rates{}; api_->nvmlDeviceGetUtilizationRates(device, &rates) == NVML_SUCCESS)
    reading.utilization = rates.gpu / 100.0;

  std::vector<nvmlProcessInfo_t> processes;
  unsigned count = 32;
  nvmlReturn_t status = NVML_ERROR_INSUFFICIENT_SIZE;
  for (int tries = 0; status == NVML_ERROR_INSUFFICIENT_SIZE && tries < 3; ++tries) {
    count *= 2;
    processes.resize(count);
    status = api_->nvmlDeviceGetComputeRunningProcesses_v3(device, &count, processes.data());
  }
  reading.lists_processes = status == NVML_SUCCESS;
  processes.resize(reading.lists_processes ? count : 0);
  for (const auto& process : processes) {
    // NVML_VALUE_NOT_AVAILABLE is all ones.
    reading.processes[static_cast<int>(process.pid)] +=
        Bytes(process.usedGpuMemory < (1ULL << 50U) ? process.usedGpuMemory : 0);
  }
  return reading;
}

}  // namespace engine
