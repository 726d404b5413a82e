#pragma once

#include <boost/describe/class.hpp>
#include <optional>
#include <string>
#include <vector>

#include "os/process.hpp"
#include "run/units.hpp"

// What is asked of Slurm, and how that is spelt.
namespace engine::slurm {

/// An experiment's [slurm], over config.toml's.
struct Settings {
  std::string partition;
  std::string account;
  std::optional<Seconds> time;
  std::string gpu_type;
  Bytes first_memory;
  std::vector<std::string> options;
  std::string setup;
  std::optional<int> cpus;
};
BOOST_DESCRIBE_STRUCT(Settings, (), (partition, account, time, gpu_type, first_memory, options, setup, cpus))

Settings settings_of(json::object defaults, const json::value& own);

/// What is wrong with one of slurm.options, or "".
std::string complaint_about(const std::string& option);

struct Request {
  std::string name;
  Settings settings;
  int cpus = 1;
  Bytes memory;  ///< 0 for no limit
  bool slurm_counts_memory = true;
  int gpus = 0;
  int shards = 0;  ///< in place of one whole GPU
  bool whole_node = false;
};
BOOST_DESCRIBE_STRUCT(Request, (), (name, settings, cpus, memory, slurm_counts_memory, gpus, shards, whole_node))

/// Without the program's name. No value is ever parsed by a shell.
std::vector<std::string> srun_arguments(const Request& request);

/// Sources `setup` in bash, then executes `command`.
std::vector<std::string> after_setup(const std::string& setup, const std::vector<std::string>& command);

}  // namespace engine::slurm
