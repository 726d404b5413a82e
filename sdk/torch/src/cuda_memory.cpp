#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include <atomic>

#include "device_memory.hpp"

namespace engine_sdk::detail {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

// A step is taken again after each growth, so growth comes in strides.
constexpr double stride = 1.25;

/// libtorch's own caching allocator, under a cap. It cannot ask for more in the middle of an allocation, so it is
/// left to fail, and the step is repeated under a higher cap.
class CudaMemory final : public DeviceMemory {
 public:
  explicit CudaMemory(Host host) : host_(host.get()) {
    if (c10::cuda::device_count() == 0) {
      throw Error(
          "libtorch sees no GPU. The NVIDIA driver may be too old for this build of it: `engine logs` has CUDA's own "
          "words.");
    }
    at::globalContext().lazyInitDevice(at::kCUDA);
    // cuDNN's other algorithms add in an order that changes from run to run.
    at::globalContext().setDeterministicCuDNN(true);
    size_t free = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total_));
    allocator::attachOutOfMemoryObserver([this](auto, size_t bytes, auto...) {
      needed_ = usage().held + bytes;
      has_failed_ = true;
    });
    set_limit(host_->reserve_memory(host_, 0, 1));
  }

  MemoryUsage usage() const override {
    const auto reserved = allocator::getDeviceStats(0).reserved_bytes.front();
    return {static_cast<uint64_t>(reserved.current), static_cast<uint64_t>(reserved.peak)};
  }

  void set_limit(uint64_t bytes) override {
    limit_ = bytes;
    allocator::setMemoryFraction(std::min(1.0, static_cast<double>(bytes) / static_cast<double>(total_)), 0);
  }

  bool take_note_of_failure() override { return has_failed_.exchange(false); }

  bool grow_after_failure() override {
    const uint64_t needed = needed_.exchange(0);
    // Below the cap it was the card that refused, and a higher cap would not help.
    if (needed > limit_) {
      uint64_t granted = host_->reserve_memory(
          host_, 0, std::max(needed, static_cast<uint64_t>(static_cast<double>(limit_) * stride)));
      if (granted < needed) granted = host_->reserve_memory(host_, 0, needed);
      set_limit(granted);
      if (granted >= needed) return true;
    }
    host_->set_shortage(host_, 0, needed);
    return false;
  }

 private:
  const engine_host* host_;
  size_t total_ = 0;
  uint64_t limit_ = 0;
  std::atomic<uint64_t> needed_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

std::unique_ptr<DeviceMemory> take_charge_of_cuda(Host host) { return std::make_unique<CudaMemory>(host); }

}  // namespace engine_sdk::detail
