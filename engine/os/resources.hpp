#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <vector>

namespace engine {

/// The memory that a process and its descendants alone hold, shared memory included: no libraries, and no mapped files.
uint64_t private_memory_of_tree(pid_t pid);

/// The same with what they share with their parents, and a hundred times quicker to read.
uint64_t anonymous_memory_of_tree(pid_t pid);

/// The sum of their peak resident sizes, with libraries and mapped files: what Slurm may count against a job.
uint64_t resident_peak_of_tree(pid_t pid);

/// How far this process's resident size is below its peak: what it has allocated and given back.
uint64_t memory_below_peak();
/// Starts that peak again from now.
void forget_memory_peak();

/// How long this thread has been ready to run while others had the cores. 0 where the kernel does not say.
double seconds_waiting_for_a_core();

struct HostMemory {
  uint64_t total = 0;  ///< within this process's cgroup, if that has a limit
  uint64_t available = 0;
  uint64_t beyond_limit = 0;  ///< what the machine has besides
  uint64_t cgroup = 0;        ///< the inode of the one that sets the limit
};
HostMemory host_memory();
/// What is left of that under the limits of these cgroups, of either version.
HostMemory within_cgroups(HostMemory host, const std::vector<std::filesystem::path>& cgroups);

/// In seconds, over all their threads.
struct ProcessorTime {
  double running = 0;  ///< with that of their children that have ended
  double waiting = 0;  ///< for a core
};
ProcessorTime processor_time_of(const std::vector<pid_t>& processes);

/// How near any of those processes has come to a GPU.
enum class CudaLoaded {
  nothing,
  runtime,      ///< as on importing a framework
  driver,       ///< without which there is no context
  out_of_sight  ///< it is a client of Docker's, whose containers are not its descendants
};
CudaLoaded cuda_loaded_by(const std::vector<pid_t>& processes);

/// The cores that this process may use, by its affinity and its cgroup's quota.
int granted_cores();

/// Undoes an affinity inherited from whoever started this process.
void use_every_core();

void raise_descriptor_limit();

}  // namespace engine
