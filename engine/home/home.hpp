#pragma once

#include "os/process.hpp"

namespace engine {

/// ENGINE_HOME, and what is where in it.
class Home {
 public:
  /// Makes the folder if need be. Only its owner can enter it.
  explicit Home(const Environment& environment);

  static constexpr const char* crash_note_name = "standby.lock";

  const fs::path& directory() const { return directory_; }
  fs::path database() const { return directory_ / "engine.db"; }
  fs::path socket() const { return directory_ / "control.sock"; }
  fs::path config() const { return directory_ / "config.toml"; }
  fs::path supervisor_lock() const { return directory_ / "supervisor.lock"; }
  fs::path claim() const { return directory_ / "supervisor.json"; }
  fs::path starter_lock() const { return directory_ / "starter.lock"; }
  fs::path supervisor_log() const { return directory_ / "supervisor.log"; }
  fs::path crash_note() const { return directory_ / crash_note_name; }
  fs::path workers() const { return directory_ / "workers"; }
  fs::path slurm_streams() const { return directory_ / "jobs"; }
  fs::path slurm_seed() const { return directory_ / "slurm-seed"; }
  fs::path end_calls() const { return directory_ / "on_end"; }
  fs::path plugin_copies() const { return directory_ / "plugins"; }

 private:
  fs::path directory_;
};

}  // namespace engine
