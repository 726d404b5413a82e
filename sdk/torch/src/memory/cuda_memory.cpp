#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "memory/device_memory.hpp"

namespace engine_sdk::detail {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

// Each growth repeats the step, so the cap grows in large increments.
constexpr double stride = 1.25;
constexpr uint64_t least_growth = uint64_t{64} << 20U;

/// libtorch's own caching allocator, under a cap. It cannot ask for more in the middle of an allocation, so it is
/// left to fail, and the step is repeated under a higher cap.
class CudaMemory final : public DeviceMemory {
 public:
  explicit CudaMemory(Host host) : host_(host.get()), cards_(host.device_count()) {
    if (std::cmp_less(c10::cuda::device_count(), cards_.size())) {
      throw Error(
          "libtorch does not see its GPU. The NVIDIA driver may be too old for this build of it: `engine logs` has "
          "CUDA's own words.");
    }
    at::globalContext().lazyInitDevice(at::kCUDA);
    // The cudaMallocAsync backend refuses an observer, and so never says how much it needed.
    is_observed_ = allocator::name() == "native";
    if (is_observed_) {
      allocator::attachOutOfMemoryObserver(
          [this](auto device, size_t bytes, auto...) { on_failure(static_cast<size_t>(device), bytes); });
    }
    for (size_t device = 0; device < cards_.size(); ++device) {
      const c10::cuda::CUDAGuard on_it(index_of(device));
      size_t free = 0;
      C10_CUDA_CHECK(cudaMemGetInfo(&free, &cards_[device].total));
      set_limit(device, host_->reserve_memory(host_, index_of(device), 1));
    }
  }

  MemoryUsage usage(size_t device) const override {
    const auto reserved = allocator::getDeviceStats(index_of(device)).reserved_bytes.front();
    return {static_cast<uint64_t>(reserved.current),
            std::max(static_cast<uint64_t>(reserved.peak), cards_[device].earlier_peak)};
  }

  void set_limit(size_t device, uint64_t bytes) override {
    Card& card = cards_.at(device);
    card.limit = bytes;
    // Older versions switch to that device, and this may be in the middle of an allocation on another.
    const c10::cuda::CUDAGuard on_it(index_of(device));
    allocator::setMemoryFraction(std::min(1.0, static_cast<double>(bytes) / static_cast<double>(card.total)),
                                 index_of(device));
  }

  uint64_t in_use() const override {
    return static_cast<uint64_t>(allocator::getDeviceStats(0).allocated_bytes.front().current);
  }

  uint64_t take_peak_in_use() override {
    const auto peak = static_cast<uint64_t>(allocator::getDeviceStats(0).allocated_bytes.front().peak);
    cards_.front().earlier_peak = usage(0).peak;
    allocator::resetPeakStats(0);
    return peak;
  }

  bool take_note_of_failure() override { return has_failed_.exchange(false); }
  size_t device_that_failed() const override { return last_to_fail_; }

  bool grow_after_failure() override {
    if (has_grown_.exchange(false)) return true;
    if (!is_observed_) {
      const uint64_t limit = cards_.front().limit;
      if (limit < cards_.front().total && raise_cap(0, limit + least_growth)) return true;
    }
    host_->set_shortage(host_, index_of(last_to_fail_), needed_.exchange(0));
    return false;
  }

 private:
  struct Card {
    size_t total = 0;
    uint64_t limit = 0;
    uint64_t earlier_peak = 0;  ///< from before libtorch's was last reset
  };

  static c10::DeviceIndex index_of(size_t device) { return static_cast<c10::DeviceIndex>(device); }

  void on_failure(size_t device, size_t bytes) {
    const std::scoped_lock lock(growing_);
    last_to_fail_ = device;
    needed_ = usage(device).held + bytes;
    has_failed_ = true;
    // Below the cap it was the card that refused, and a higher cap would not help.
    if (needed_ <= cards_.at(device).limit || !raise_cap(device, needed_)) return;
    has_grown_ = true;
    needed_ = 0;
    // cuDNN would catch an OutOfMemoryError, and keep an algorithm that needs less and is slower.
    C10_THROW_ERROR(Error, "CUDA out of memory under a cap that has now been raised.");
  }

  bool raise_cap(size_t device, uint64_t needed) {
    const auto generous = static_cast<uint64_t>(static_cast<double>(cards_.at(device).limit) * stride);
    uint64_t granted = host_->reserve_memory(host_, index_of(device), std::max(needed, generous));
    if (granted < needed) granted = host_->reserve_memory(host_, index_of(device), needed);
    for (size_t each = 0; each < cards_.size(); ++each) set_limit(each, granted);
    return granted >= needed;
  }

  const engine_host* host_;
  std::vector<Card> cards_;
  std::atomic<size_t> last_to_fail_ = 0;
  std::atomic<uint64_t> needed_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> has_grown_ = false;
  std::mutex growing_;
  bool is_observed_ = true;
};

}  // namespace

std::unique_ptr<DeviceMemory> manage_cuda_memory(Host host) { return std::make_unique<CudaMemory>(host); }

}  // namespace engine_sdk::detail
