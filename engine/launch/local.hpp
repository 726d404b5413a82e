#pragma once

#include <boost/asio/signal_set.hpp>

#include "launch/plugin_host.hpp"

namespace engine {

/// Starts workers on this machine, each forked from a plugin host that has its model loaded already.
class LocalLauncher final : public Launcher {
 public:
  /// Hosts' output goes to nameless files in `scratch`.
  LocalLauncher(Loop& loop, fs::path scratch);

  std::shared_ptr<Worker> launch(const Preload& preload, const wire::Job& job, WorkerEvents events) override;

 private:
  std::shared_ptr<PluginHost> host_for(const Preload& preload, const Environment& environment);
  void watch_children();
  void reap();

  Loop& loop_;
  fs::path scratch_;
  asio::signal_set child_exits_;
  std::map<std::pair<std::string, Environment>, std::weak_ptr<PluginHost>> by_key_;
  std::map<int, std::shared_ptr<PluginHost>> hosts_;
  std::map<int, std::shared_ptr<LocalWorker>> adopted_;  ///< workers whose host died, and which run on as our children
};

}  // namespace engine
