#pragma once

#include <engine_sdk/model.hpp>
#include <engine_sdk/out_of_memory.hpp>
#include <memory>

namespace engine_sdk::detail {

/// Counts what libtorch holds on each of the run's devices, and caps it.
class DeviceMemory {
 public:
  /// Only after the fork, and once in a process.
  static std::unique_ptr<DeviceMemory> install(Host host);
  virtual ~DeviceMemory() = default;

  virtual MemoryUsage usage(size_t device) const = 0;
  virtual void set_limit(size_t device, uint64_t bytes) = 0;
  /// CPU devices differ only in whose thread allocates.
  virtual void use_on_this_thread(size_t /*device*/) {}

  /// By tensors on the first device: now, and the most since this was last asked.
  virtual uint64_t in_use() const = 0;
  virtual uint64_t take_peak_in_use() = 0;

  /// Whether an allocation has failed since this was last asked. cuDNN catches such a failure, and may then throw an
  /// error that says nothing of memory.
  virtual bool take_note_of_failure() { return false; }
  virtual size_t device_that_failed() const = 0;
  /// After an allocation has failed: raises the cap if the engine allows it, so that the work can be tried again.
  virtual bool grow_after_failure() = 0;
};

std::unique_ptr<DeviceMemory> manage_cuda_memory(Host host);

/// Rethrows the exception being handled. One of libtorch's loses its backtrace, and says if memory ran out.
[[noreturn]] void rethrow_for_engine();

}  // namespace engine_sdk::detail
