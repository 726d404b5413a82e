#pragma once

#include <map>

#include "runs/spec.hpp"
#include "runs/storage.hpp"
#include "submission/preflight.hpp"

namespace engine {

/// Finds plugins, keeps a copy of each build that is used, and knows what each declares.
class PluginCatalog {
 public:
  PluginCatalog(Loop& loop, Preflight& preflight, PluginCopies copies)
      : loop_(loop), preflight_(preflight), copies_(std::move(copies)) {}

  /// Every plugin on the caller's path, by name. It reads folders, so it belongs on the pool.
  static std::map<std::string, fs::path> available(const Environment& environment, const fs::path& directory);

  /// The build that a name or an absolute path stands for now. Throws a UsageError if there is none.
  Task<PluginBuild> take(std::string reference, Environment environment, fs::path directory);
  /// Throws a UsageError if it is not a plugin. A model is described by the host that will then run it.
  Task<PluginDescription> describe(PluginBuild build, bool as_model, Environment environment);
  /// What the kept builds of a run or a sweep declare.
  Task<Descriptions> describe_all(std::map<std::string, PluginBuild> builds, std::string model,
                                  Environment environment);

  const PluginCopies& copies() const { return copies_; }

  /// Some copies may no longer be needed.
  void mark_untidy() { untidy_ = true; }
  /// Only once nothing more will be submitted.
  void forget_unused(Store& store) const;

 private:
  struct Seen {
    std::string stamp;
    PluginBuild build;
  };

  Loop& loop_;
  Preflight& preflight_;
  PluginCopies copies_;
  std::map<fs::path, Seen> seen_;
  std::map<std::string, PluginDescription> descriptions_;  ///< by hash
  std::mutex copying_;
  bool untidy_ = false;
};

}  // namespace engine
