#pragma once

#include "home/config.hpp"
#include "launch/launcher.hpp"
#include "loop/loop.hpp"

namespace engine {

using Notify = std::function<void(const std::string&)>;

struct PreflightResult {
  std::optional<PluginDescription> description;
  std::optional<wire::Checked> checked;
  wire::Ended ended;  ///< says why, if the job gave neither
};

/// Runs the jobs that are not scheduled: describing a plugin, and checking an experiment.
class Preflight {
 public:
  /// Their output goes to nameless files in `scratch`.
  Preflight(Loop& loop, const Config& config, Launcher& launcher, fs::path scratch)
      : loop_(loop), config_(config), launcher_(launcher), scratch_(std::move(scratch)) {}

  /// `notify` hears what it reports on the way.
  Task<PreflightResult> run(Preload preload, wire::Job job, Notify notify);

 private:
  Loop& loop_;
  const Config& config_;
  Launcher& launcher_;
  fs::path scratch_;
};

}  // namespace engine
