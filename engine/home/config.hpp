#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/fd.hpp"
#include "run/units.hpp"

namespace engine {

struct DeviceConfig {
  std::string name;
  std::optional<Bytes> memory;
  std::optional<int> slots;
  bool share_with_others = true;
};

struct SlurmConfig {
  json::object defaults;  ///< for an experiment's [slurm]
  int max_jobs = 0;
  int max_pending = 0;
  Seconds poll{};
  Seconds lease{};
};

struct Config {
  std::vector<DeviceConfig> devices;
  std::optional<Bytes> host_memory;
  std::string runs_dir;
  fs::path shared_dir;  ///< empty to keep out of it
  Seconds stop_grace{};
  Seconds measure_deadline{};
  Seconds load_timeout{};
  Seconds idle_exit{};
  int max_restarts = 0;
  std::string launcher;
  SlurmConfig slurm;
  std::vector<std::string> on_end;
};

/// The defaults, if there is no such file. Throws a UsageError if it is wrong.
Config read_config(const fs::path& file);

}  // namespace engine
