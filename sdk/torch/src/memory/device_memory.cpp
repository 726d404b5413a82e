#include "memory/device_memory.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/util/Exception.h>

#include <atomic>
#include <deque>
#include <utility>

#include "memory/arena.hpp"

namespace engine_sdk::detail {
namespace {

// One for each device. Never destroyed: tensors may outlive the model, and a deleter has room only for a function.
std::deque<Arena>* arenas = nullptr;
thread_local size_t this_threads_device = 0;
std::atomic<size_t> last_to_fail = 0;

class ArenaAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* block = bytes > 0 ? (*arenas)[this_threads_device].allocate(bytes) : nullptr;
    if (block == nullptr && bytes > 0) last_to_fail = this_threads_device;
    TORCH_CHECK_WITH(OutOfMemoryError, block != nullptr || bytes == 0, "out of memory, for a tensor of ", bytes,
                     " bytes");
    // oneDNN needs the two pointers to be equal, and a raw deleter.
    return {block, block, raw_deleter(), c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* block) {
      for (Arena& arena : *arenas) {
        if (arena.owns(block)) arena.release(block);
      }
    };
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }
};

class CpuMemory final : public DeviceMemory {
 public:
  explicit CpuMemory(Host host) {
    arenas = new std::deque<Arena>;
    for (int32_t device = 0; std::cmp_less(device, host.device_count()); ++device)
      arenas->emplace_back([=](uint64_t bytes) { return host.get()->reserve_memory(host.get(), device, bytes); });
    static ArenaAllocator allocator;
    c10::SetCPUAllocator(&allocator, 1);
  }

  MemoryUsage usage(size_t device) const override { return {arenas->at(device).held(), arenas->at(device).held()}; }
  void set_limit(size_t device, uint64_t bytes) override { arenas->at(device).set_limit(bytes); }
  void use_on_this_thread(size_t device) override { this_threads_device = device; }
  uint64_t in_use() const override { return arenas->front().in_use(); }
  uint64_t take_peak_in_use() override { return arenas->front().take_peak_in_use(); }
  size_t device_that_failed() const override { return last_to_fail; }
  // The arena has already asked for a higher limit, and been refused.
  bool grow_after_failure() override { return false; }
};

}  // namespace

std::unique_ptr<DeviceMemory> DeviceMemory::install(Host host) {
  if (!host.on_gpu()) return std::make_unique<CpuMemory>(host);
#ifdef ENGINE_TORCH_CUDA
  return manage_cuda_memory(host);
#else
  throw Error("it was given a GPU, and was built against a libtorch without CUDA");
#endif
}

void rethrow_for_engine() {
  try {
    throw;
  } catch (const c10::Error& error) {
    const std::string message = error.what_without_backtrace();
    // The rest is advice about PyTorch's own settings.
    if (mentions_out_of_memory(message)) throw Error(message.substr(0, message.find(" GPU ")), ENGINE_OUT_OF_MEMORY);
    throw Error(message);
  }
}

}  // namespace engine_sdk::detail
