#pragma once

#include "launch/children.hpp"
#include "launch/plugin_host.hpp"

namespace engine {

/// Starts workers on this machine, each forked from a plugin host that has its model loaded already.
class LocalLauncher final : public Launcher {
 public:
  /// Workers' journals and sockets go in `folder`, and hosts' output to nameless files beside it.
  LocalLauncher(Loop& loop, Children& children, fs::path folder);

  std::shared_ptr<Worker> launch(const Preload& preload, const wire::Job& job, WorkerEvents events) override;
  std::shared_ptr<Worker> adopt(const RunRecord& run, WorkerEvents events) override;
  std::vector<std::string> journals() const override;
  void remove_journal(const std::string& name) override;

 private:
  fs::path journal_of(const std::string& name) const { return folder_ / (name + ".journal"); }
  fs::path socket_of(const std::string& name) const { return folder_ / (name + ".sock"); }
  std::shared_ptr<PluginHost> host_for(const Preload& preload, const wire::Job& job);
  void on_host_exited(PluginHost& host, int status);

  Loop& loop_;
  Children& children_;
  fs::path folder_;
  std::map<std::tuple<std::string, Environment, std::string>, std::weak_ptr<PluginHost>> by_key_;
};

}  // namespace engine
