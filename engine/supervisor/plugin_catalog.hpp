#pragma once

#include <map>

#include "launch/launcher.hpp"
#include "loop/loop.hpp"
#include "os/process.hpp"

namespace engine {

struct Supervisor;

/// Finds plugins, keeps a copy of each build that is used, and knows what each declares.
class PluginCatalog {
 public:
  explicit PluginCatalog(Supervisor& supervisor) : supervisor_(supervisor) {}

  /// Every plugin on the caller's path, by name. It reads folders, so it belongs on the pool.
  static std::map<std::string, fs::path> available(const Environment& environment, const fs::path& directory);

  /// The build that a name or an absolute path stands for now. Throws a UsageError if there is none.
  Task<PluginBuild> take(std::string reference, Environment environment, fs::path directory);
  /// Throws a UsageError if it is not a plugin. A model is described by the host that will then run it.
  Task<PluginDescription> describe(PluginBuild build, bool as_model, Environment environment);

  std::string file_of(const PluginBuild& build) const;
  Preload preload_of(const PluginBuild& build) const { return {file_of(build), build.library_path}; }

  /// Some copies may no longer be needed.
  void mark_untidy() { untidy_ = true; }
  /// Only once nothing more will be submitted.
  void forget_unused();

 private:
  struct Seen {
    std::string stamp;
    PluginBuild build;
  };

  Supervisor& supervisor_;
  std::map<fs::path, Seen> seen_;
  std::map<std::string, PluginDescription> descriptions_;  ///< by hash
  std::mutex copying_;
  bool untidy_ = false;
};

}  // namespace engine
