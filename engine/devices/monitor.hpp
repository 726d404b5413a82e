#pragma once

#include <mutex>

#include "devices/nvml.hpp"
#include "os/resources.hpp"

namespace engine {

/// What can be seen of this machine's cards and processes from outside. Any thread.
class MachineMonitor {
 public:
  virtual ~MachineMonitor() = default;

  /// By the card's index. Nothing for one that does not answer.
  virtual std::map<unsigned, std::optional<CardReading>> read_cards() const = 0;
  virtual HostMemory read_host() const = 0;

  /// Tells a process from any other that has had its id. "" if it is gone.
  virtual std::string birth_of(int pid) const = 0;
  /// A process and its descendants, and the memory that they alone hold.
  virtual std::vector<int> process_tree(int pid) const = 0;
  virtual Bytes private_memory(int pid) const = 0;
  virtual ProcessorTime processor_time(const std::vector<int>& tree) const = 0;
  /// The processor time that the calling thread has used.
  virtual Seconds thread_time() const = 0;
  virtual CudaLoaded cuda_loaded(const std::vector<int>& tree) const = 0;
  /// "" if it cannot be seen from here.
  virtual std::string owner_of(int pid) const = 0;
};

/// Through NVML and /proc.
class SystemMonitor final : public MachineMonitor {
 public:
  explicit SystemMonitor(const Nvml& nvml) : nvml_(nvml) {}

  std::map<unsigned, std::optional<CardReading>> read_cards() const override;
  HostMemory read_host() const override { return host_memory(); }
  std::string birth_of(int pid) const override;
  std::vector<int> process_tree(int pid) const override;
  Bytes private_memory(int pid) const override;
  ProcessorTime processor_time(const std::vector<int>& tree) const override { return processor_time_of(tree); }
  Seconds thread_time() const override;
  CudaLoaded cuda_loaded(const std::vector<int>& tree) const override { return cuda_loaded_by(tree); }
  std::string owner_of(int pid) const override;

 private:
  struct MemoryReading {
    Clock::time_point taken_at;
    Bytes anonymous;
    Bytes own;
  };

  const Nvml& nvml_;
  mutable std::mutex mutex_;
  mutable std::map<int, MemoryReading> recent_;
};

}  // namespace engine
