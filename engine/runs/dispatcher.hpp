#pragma once

#include "runs/placement.hpp"
#include "runs/runs.hpp"

namespace engine {

/// Hands the queued runs to their placements, whenever anything has changed.
class Dispatcher final : public RunListener {
 public:
  Dispatcher(Loop& loop, Runs& runs, const Config& config) : loop_(loop), runs_(runs), config_(config) {}

  /// `launcher` is its name in resources.launcher.
  void add(const std::string& launcher, Placement& placement) { placements_[launcher] = &placement; }
  const std::map<std::string, Placement*>& placements() const { return placements_; }
  /// That of an experiment, or else config.toml's. The experiment need not have been checked.
  std::string launcher_of(const json::object& experiment) const;
  Placement& placement_for(const json::object& experiment) const { return *placements_.at(launcher_of(experiment)); }

  /// Once the handler that is running has finished, however often it is called.
  void plan_soon();
  void on_changed(const Run&) override { plan_soon(); }

  /// Nothing starts, and nothing is taken in.
  bool is_closed = false;
  /// Asked before runs are started. "" lets them.
  std::function<std::string()> why_none_can_start;

 private:
  std::string launcher_or_default(const std::string& named) const;
  void plan();

  Loop& loop_;
  Runs& runs_;
  const Config& config_;
  std::map<std::string, Placement*> placements_;
  bool plan_is_posted_ = false;
};

}  // namespace engine
