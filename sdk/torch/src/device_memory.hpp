#pragma once

#include <engine_sdk/model.hpp>
#include <memory>

namespace engine_sdk::detail {

/// Counts what libtorch holds on the run's device, and caps it.
class DeviceMemory {
 public:
  /// Only after the fork, and once in a process.
  static std::unique_ptr<DeviceMemory> take_charge(Host host);
  virtual ~DeviceMemory() = default;

  virtual MemoryUsage usage() const = 0;
  virtual void set_limit(uint64_t bytes) = 0;

  /// Whether an allocation has failed since this was last asked. cuDNN catches such a failure, and may then throw an
  /// error that says nothing of memory.
  virtual bool take_note_of_failure() { return false; }
  /// After an allocation has failed: raises the cap if the engine allows it, so that the work can be tried again.
  virtual bool grow_after_failure() = 0;
};

std::unique_ptr<DeviceMemory> take_charge_of_cuda(Host host);

[[noreturn]] void throw_out_of_memory(const std::string& message);

/// Rethrows the exception being handled. One of libtorch's loses its backtrace, and says if memory ran out.
[[noreturn]] void rethrow_for_engine();

}  // namespace engine_sdk::detail
