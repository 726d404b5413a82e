#include "devices/nvml.hpp"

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
  ENGINE_NVML(nvmlErrorString);
  ENGINE_NVML(nvmlDeviceGetCount_v2);
  ENGINE_NVML(nvmlDeviceGetHandleByIndex_v2);
  ENGINE_NVML(nvmlDeviceGetUUID);
  ENGINE_NVML(nvmlDeviceGetName);
  ENGINE_NVML(nvmlDeviceGetMemoryInfo_v2);
  ENGINE_NVML(nvmlDeviceGetComputeRunningProcesses_v3);
#undef ENGINE_NVML

  std::optional<nvmlMemory_v2_t> memory_of(nvmlDevice_t device) const {
    nvmlMemory_v2_t memory{};
    memory.version = nvmlMemory_v2;
    return nvmlDeviceGetMemoryInfo_v2(device, &memory) == NVML_SUCCESS ? std::optional(memory) : std::nullopt;
  }
};

Nvml::Nvml() {
  try {
    discover();
  } catch (const std::exception& error) {
    problem_ = error.what();
  }
}

Nvml::~Nvml() = default;

void Nvml::discover() {
  std::error_code error;
  boost::dll::shared_library library("libnvidia-ml.so.1", boost::dll::load_mode::search_system_folders, error);
  if (error) throw std::runtime_error("the NVIDIA driver's libnvidia-ml.so.1 is not installed");
  api_ = std::make_unique<Api>(std::move(library));

  unsigned count = 0;
  nvmlReturn_t status = api_->nvmlInit_v2();
  if (status == NVML_SUCCESS) status = api_->nvmlDeviceGetCount_v2(&count);
  if (status != NVML_SUCCESS)
    throw std::runtime_error(fmt("the NVIDIA driver says: {}", api_->nvmlErrorString(status)));

  // A card that this user may not open is skipped, and the others keep their numbers.
  for (unsigned index = 0; index < count; ++index) {
    nvmlDevice_t device = nullptr;
    std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE> uuid{};
    std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE> name{};
    if (api_->nvmlDeviceGetHandleByIndex_v2(index, &device) != NVML_SUCCESS ||
        api_->nvmlDeviceGetUUID(device, uuid.data(), uuid.size()) != NVML_SUCCESS ||
        api_->nvmlDeviceGetName(device, name.data(), name.size()) != NVML_SUCCESS) {
      continue;
    }
    if (const auto memory = api_->memory_of(device))
      cards_.push_back({index, uuid.data(), name.data(), Bytes(memory->total) - Bytes(memory->reserved)});
  }
  if (cards_.empty()) problem_ = "the NVIDIA driver shows no card whose memory can be read";
}

std::optional<CardReading> Nvml::read(unsigned index) const {
  nvmlDevice_t device = nullptr;
  if (!api_ || api_->nvmlDeviceGetHandleByIndex_v2(index, &device) != NVML_SUCCESS) return std::nullopt;
  const auto memory = api_->memory_of(device);
  if (!memory) return std::nullopt;
  CardReading reading{.used = Bytes(memory->total) - Bytes(memory->reserved) - Bytes(memory->free)};

  std::vector<nvmlProcessInfo_t> processes;
  unsigned count = 32;
  nvmlReturn_t status = NVML_ERROR_INSUFFICIENT_SIZE;
  for (int tries = 0; status == NVML_ERROR_INSUFFICIENT_SIZE && tries < 3; ++tries) {
    count *= 2;
    processes.resize(count);
    status = api_->nvmlDeviceGetComputeRunningProcesses_v3(device, &count, processes.data());
  }
  processes.resize(status == NVML_SUCCESS ? count : 0);
  for (const auto& process : processes) {
    // NVML_VALUE_NOT_AVAILABLE is all ones.
    reading.processes[static_cast<int>(process.pid)] +=
        Bytes(process.usedGpuMemory <= memory->total ? process.usedGpuMemory : 0);
  }
  return reading;
}

}  // namespace engine
