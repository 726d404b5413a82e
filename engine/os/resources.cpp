#include "os/resources.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <utility>

#include "os/files.hpp"
#include "os/process.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// The sum of the lines "Name:  123 kB".
std::optional<uint64_t> kilobyte_field(const std::string& text, std::string_view name) {
  const std::string label = fmt("\n{}:", name);
  std::optional<uint64_t> sum;
  for (size_t at = text.find(label); at != std::string::npos; at = text.find(label, at + 1)) {
    sum = sum.value_or(0) + (std::strtoull(text.c_str() + at + label.size(), nullptr, 10) * 1024);
  }
  return sum;
}

std::string proc_text(const std::string& path) { return "\n" + try_read_file(path).value_or(""); }

/// Its part of the shared memory that it can write to. Data that it only reads from a tmpfs was there before it.
uint64_t shared_memory(pid_t pid) {
  std::istringstream mappings(try_read_file(fmt("/proc/{}/smaps", pid)).value_or(""));
  uint64_t total = 0;
  bool counts = false;
  for (std::string line; std::getline(mappings, line);) {
    const auto has = [&](const char* text) { return line.find(text) != std::string::npos; };
    if (has(" rw-s "))
      counts = has(" /dev/zero") || has(" /dev/shm/") || has(" /memfd:") || has(" /SYSV") || has(" [anon_shmem:");
    if (line.starts_with("Pss:") && std::exchange(counts, false))
      total += kilobyte_field("\n" + line, "Pss").value_or(0);
  }
  return total;
}

uint64_t private_memory(pid_t pid, bool shares_with_family) {
  auto text = try_read_file(fmt("/proc/{}/smaps_rollup", pid));
  if (!text) text = try_read_file(fmt("/proc/{}/smaps", pid));
  if (!text) return 0;
  const auto field = [&](std::string_view name) { return kilobyte_field(*text, name).value_or(0); };
  // Going through each mapping is slow. Before Linux 5.3 there is no telling whether it is needed.
  const bool may_share = kilobyte_field(*text, "Pss_Shmem").value_or(UINT64_MAX) > (uint64_t{1} << 20U);
  const uint64_t elsewhere = field("SwapPss") + (may_share ? shared_memory(pid) : 0);
  // Pages shared after a fork are private to no process, so each is charged its proportional share.
  if (const auto part = kilobyte_field(*text, "Pss_Anon"); part && shares_with_family) return *part + elsewhere;
  // A file on tmpfs is always dirty, and pages shared with the plugin host are anonymous: it takes both to count.
  return std::min(field("Private_Dirty"), field("Anonymous")) + elsewhere;
}

/// This process's cgroup and those above it, under both versions' layouts.
std::vector<fs::path> cgroup_directories(const std::string& controller) {
  std::vector<fs::path> directories;
  for (const auto& line : split(try_read_file("/proc/self/cgroup").value_or(""), '\n')) {
    const auto parts = split(line, ':');
    if (parts.size() < 3) continue;
    if (!parts[1].empty() && std::ranges::count(split(parts[1], ','), controller) == 0) continue;
    fs::path directory = fs::path("/sys/fs/cgroup") / parts[1];
    directories.push_back(directory);
    for (const auto& step : fs::path(parts[2]).relative_path()) directories.push_back(directory /= step);
  }
  return directories;
}

double seconds_waiting(const fs::path& schedstat) {
  std::istringstream nanoseconds(try_read_file(schedstat).value_or(""));
  double running = 0;
  double waiting = 0;
  nanoseconds >> running >> waiting;
  return waiting / 1e9;
}

/// Nothing for "max", -1 or a missing file.
std::optional<double> positive_number(const std::string& text) {
  const double value = std::strtod(text.c_str(), nullptr);
  return value > 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

uint64_t private_memory_of_tree(pid_t pid) {
  const auto descendants = descendants_of(pid);
  uint64_t total = private_memory(pid, !descendants.empty());
  for (const pid_t descendant : descendants) total += private_memory(descendant, true);
  return total;
}

uint64_t anonymous_memory_of_tree(pid_t pid) {
  auto family = descendants_of(pid);
  family.push_back(pid);
  uint64_t total = 0;
  for (const pid_t one : family) {
    const std::string status = proc_text(fmt("/proc/{}/status", one));
    total += kilobyte_field(status, "RssAnon").value_or(0) + kilobyte_field(status, "VmSwap").value_or(0);
  }
  return total;
}

uint64_t resident_peak_of_tree(pid_t pid) {
  auto family = descendants_of(pid);
  family.push_back(pid);
  uint64_t total = 0;
  for (const pid_t one : family) total += kilobyte_field(proc_text(fmt("/proc/{}/status", one)), "VmHWM").value_or(0);
  return total;
}

uint64_t memory_below_peak() {
  const std::string status = proc_text("/proc/self/status");
  const uint64_t resident = kilobyte_field(status, "VmRSS").value_or(0);
  return std::max(kilobyte_field(status, "VmHWM").value_or(0), resident) - resident;
}

void forget_memory_peak() { std::ofstream("/proc/self/clear_refs") << 5; }

double seconds_waiting_for_a_core() { return seconds_waiting("/proc/thread-self/schedstat"); }

HostMemory host_memory() {
  static const std::vector<fs::path> cgroups = cgroup_directories("memory");
  const std::string info = proc_text("/proc/meminfo");
  return within_cgroups(
      {kilobyte_field(info, "MemTotal").value_or(0), kilobyte_field(info, "MemAvailable").value_or(0)}, cgroups);
}

HostMemory within_cgroups(HostMemory host, const std::vector<fs::path>& cgroups) {
  struct Layout {
    const char* limit;
    const char* usage;
    const char* prefix;
  };
  const uint64_t installed = host.total;
  for (const auto& directory : cgroups) {
    const auto number_in = [&](const char* name) {
      return std::strtoull(try_read_file(directory / name).value_or("").c_str(), nullptr, 10);
    };
    for (const Layout& layout : {Layout{"memory.max", "memory.current", ""},
                                 Layout{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}}) {
      const uint64_t limit = number_in(layout.limit);
      if (limit == 0 || limit >= installed) continue;
      // The page cache counts against the limit, and gives way.
      const std::string statistics = proc_text(directory / "memory.stat");
      uint64_t used = number_in(layout.usage);
      for (const char* cache : {"active_file", "inactive_file", "slab_reclaimable"}) {
        const std::string label = fmt("\n{}{} ", layout.prefix, cache);
        if (const size_t at = statistics.find(label); at != std::string::npos)
          used -= std::min<uint64_t>(used, std::strtoull(statistics.c_str() + at + label.size(), nullptr, 10));
      }
      host.available = std::min(host.available, limit - std::min(used, limit));
      if (struct stat status{}; limit < host.total && ::stat(directory.c_str(), &status) == 0)
        host = {limit, host.available, installed - limit, status.st_ino};
    }
  }
  return host;
}

ProcessorTime processor_time_of(const std::vector<pid_t>& processes) {
  static const auto ticks_a_second = static_cast<double>(::sysconf(_SC_CLK_TCK));
  ProcessorTime total;
  for (const pid_t pid : processes) {
    const std::string status = try_read_file(fmt("/proc/{}/stat", pid)).value_or("");
    const auto fields = split(status.substr(status.rfind(')') + 1), ' ');
    // utime, stime, cutime and cstime.
    for (size_t index = 12; index < std::min<size_t>(16, fields.size()); ++index)
      total.running += std::strtod(fields[index].c_str(), nullptr) / ticks_a_second;
    std::error_code has_ended;
    for (fs::directory_iterator thread(fmt("/proc/{}/task", pid), has_ended), end; thread != end;
         thread.increment(has_ended))
      total.waiting += seconds_waiting(thread->path() / "schedstat");
  }
  return total;
}

CudaLoaded cuda_loaded_by(const std::vector<pid_t>& processes) {
  CudaLoaded most = CudaLoaded::nothing;
  for (const pid_t pid : processes) {
    const std::string name(trim(try_read_file(fmt("/proc/{}/comm", pid)).value_or("")));
    for (const char* client : {"docker", "podman", "nerdctl"}) {
      if (name.starts_with(client)) return CudaLoaded::out_of_sight;
    }
    const std::string mappings = try_read_file(fmt("/proc/{}/maps", pid)).value_or("");
    if (mappings.find("/libcudart") != std::string::npos) most = std::max(most, CudaLoaded::runtime);
    if (mappings.find("/libcuda.so") != std::string::npos) most = CudaLoaded::driver;
  }
  return most;
}

int granted_cores() {
  cpu_set_t set;
  int cores = ::sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
  for (const auto& directory : cgroup_directories("cpu")) {
    auto limit = split(try_read_file(directory / "cpu.max").value_or(""), ' ');
    if (limit.size() != 2) {
      limit = {try_read_file(directory / "cpu.cfs_quota_us").value_or(""),
               try_read_file(directory / "cpu.cfs_period_us").value_or("")};
    }
    const auto quota = positive_number(limit[0]);
    const auto period = positive_number(limit[1]);
    if (quota && period) cores = std::min(cores, static_cast<int>(std::ceil(*quota / *period)));
  }
  return std::max(cores, 1);
}

void use_every_core() {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (size_t core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &set);
  ::sched_setaffinity(0, sizeof set, &set);
}

void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace engine
