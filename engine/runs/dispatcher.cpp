#include "runs/dispatcher.hpp"

#include "runs/outcome.hpp"

namespace engine {

std::string Dispatcher::launcher_or_default(const std::string& named) const {
  if (placements_.contains(named)) return named;
  return config_.launcher.empty() ? "local" : config_.launcher;
}

std::string Dispatcher::launcher_of(const json::object& experiment) const {
  return launcher_or_default(text_of(member(member(experiment, "resources"), "launcher")));
}

void Dispatcher::plan_soon() {
  if (std::exchange(plan_is_posted_, true)) return;
  loop_.post([this] {
    plan_is_posted_ = false;
    plan();
  });
}

void Dispatcher::plan() {
  std::map<std::string, std::vector<RunPtr>> queues;
  std::vector<RunPtr> stranded;
  std::optional<std::string> obstacle;
  for (const auto& [id, run] : runs_.active()) {
    if (run->record.state != State::queued || is_closed) continue;
    if (!run->environment) stranded.push_back(run);
    if (!run->environment || run->record.job.is_live || run->record.prerequisites.are_awaited) continue;
    if (!obstacle) obstacle = why_none_can_start ? why_none_can_start() : "";
    if (obstacle->empty()) {
      queues[launcher_or_default(run->resources.launcher)].push_back(run);
    } else {
      runs_.explain_wait(*run, Reason::waiting_for_worker, *obstacle);
    }
  }
  for (const RunPtr& run : stranded) runs_.move(run, Transition::pause, Reason::interrupted, was_interrupted);
  for (const auto& [launcher, placement] : placements_) placement->plan(std::move(queues[launcher]));
}

}  // namespace engine
