// A stand-in for libnvidia-ml.so.1, over the cards of cards.hpp.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstdio>
#include <cstring>

#include "cards.hpp"

struct nvmlDevice_st {
  size_t index;
};

namespace {

// As on a real card, some memory is the driver's own.
constexpr uint64_t kept_by_driver = uint64_t{200} << 20U;

fake_gpu::Cards cards() { return fake_gpu::Cards::of_this_process(); }

}  // namespace

nvmlReturn_t nvmlInit_v2() {
  if (cards().mode() == "mismatch") return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
  return cards().sizes().empty() ? NVML_ERROR_DRIVER_NOT_LOADED : NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  std::snprintf(version, length, "%s", cards().mode() == "driver_535" ? "535.54.03" : "580.65.06");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* currentMode, unsigned* pendingMode) {
  if (cards().mode(device->index) != "mig") return NVML_ERROR_NOT_SUPPORTED;
  *currentMode = *pendingMode = NVML_DEVICE_MIG_ENABLE;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t* mode) {
  const std::string word = cards().mode(device->index);
  *mode = word == "exclusive" ? NVML_COMPUTEMODE_EXCLUSIVE_PROCESS : NVML_COMPUTEMODE_DEFAULT;
  if (word == "prohibited") *mode = NVML_COMPUTEMODE_PROHIBITED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  *utilization = {std::min(cards().total(device->index).busy, 100U), 0};
  return NVML_SUCCESS;
}

const char* nvmlErrorString(nvmlReturn_t result) {
  return result == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "Driver/library version mismatch" : "Driver Not Loaded";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* deviceCount) {
  *deviceCount = static_cast<unsigned>(cards().sizes().size());
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  static std::vector<nvmlDevice_st> handles{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}};
  if (index >= cards().sizes().size()) return NVML_ERROR_GPU_IS_LOST;
  *device = &handles.at(index);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  std::snprintf(uuid, length, "%s%zu", std::string(fake_gpu::uuid_prefix).c_str(), device->index);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  std::snprintf(name, length, "Fake %u GiB", static_cast<unsigned>(cards().sizes().at(device->index) >> 30U));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  if (cards().mode(device->index) == "unified") return NVML_ERROR_NOT_SUPPORTED;
  const uint64_t usable = cards().sizes().at(device->index);
  memory->total = usable + kept_by_driver;
  memory->reserved = kept_by_driver;
  memory->used = std::min(cards().used(device->index), usable);
  memory->free = usable - memory->used;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* infoCount,
                                                     nvmlProcessInfo_t* infos) {
  const auto holders = cards().holders(device->index);
  const std::string mode = cards().mode();
  const bool fits = holders.size() <= *infoCount;
  *infoCount = static_cast<unsigned>(holders.size());
  if (!fits) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (const auto& [pid, holder] : holders) {
    *infos++ = {static_cast<unsigned>(pid) + (mode == "foreign_ids" ? 5'000'000 : 0),
                mode == "zero_sizes" ? 0 : holder.bytes, 0, 0};
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* infoCount,
                                                     nvmlProcessInfo_t* infos) {
  const nvmlReturn_t status = nvmlDeviceGetComputeRunningProcesses_v2(device, infoCount, infos);
  if (status != NVML_SUCCESS || cards().mode() != "driver_535") return status;
  // That driver's struct has eight bytes more.
  const std::vector<nvmlProcessInfo_t> processes(infos, infos + *infoCount);
  auto* place = reinterpret_cast<char*>(infos);
  for (const nvmlProcessInfo_t& process : processes) {
    std::memset(place, 0, sizeof process + 8);
    std::memcpy(place, &process, sizeof process);
    place += sizeof process + 8;
  }
  return status;
}
