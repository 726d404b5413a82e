#include "sweeps/amendment.hpp"

#include "run/error.hpp"
#include "study/budget.hpp"
#include "text/format.hpp"

namespace engine {

SweepAmendment amend_sweep(const Sweep& sweep, const std::vector<std::string>& assignments) {
  Document document = sweep.config->document();
  std::set<std::string> paths;
  for (const auto& assignment : assignments) paths.insert(document.assign(assignment, "", "/"));
  const size_t of_ranking = paths.count("sweep.monitor") + paths.count("sweep.mode");
  for (const std::string& path : paths) {
    const auto changeable =
        std::array{"sweep.trials", "sweep.time", "sweep.target", "sweep.max_parallel", "sweep.monitor", "sweep.mode"};
    if (std::ranges::count(changeable, path) > 0) continue;
    throw UsageError(fmt("{} cannot change once a sweep has begun. These can: {}.", path,
                         join({changeable.begin(), changeable.end()}, ", ")));
  }
  // The mode and the target were the old metric's.
  if (paths.contains("sweep.monitor") && text_of(value_at(document.tree, "sweep.monitor")) != sweep.study.monitor()) {
    for (const std::string key : {"mode", "target"}) {
      if (!paths.contains("sweep." + key)) document.tree.at("sweep").as_object().erase(key);
    }
  }
  return {std::make_shared<SweepConfig>(std::move(document), sweep.spec.integer_keys), paths.size() > of_ranking,
          of_ranking > 0};
}

void refuse_if_spent(const Sweep& sweep, const SweepConfig& config, bool has_trials_to_resume) {
  const SweepRecord& record = sweep.record;
  const std::string id = label(record.id);
  const AnyReason spent = budget_spent(record, config, sweep.study);
  if (spent.empty() && (has_trials_to_resume || has_runs_left(record, config, sweep.study))) return;
  if (spent.empty() && config.size() == record.points_made)
    throw std::runtime_error(fmt("{} is {}, and has tried every point: space exhausted.", id, label(record.state)));
  const std::string more = spent.empty()                 ? fmt("trials={}", 2 * record.points_made)
                           : spent == Reason::time_limit ? "time=LONGER"
                                                         : "target=BETTER";
  throw std::runtime_error(
      fmt("{0} is {2}. `engine resume {0} --set sweep.{1}` takes it further.", id, more, label(record.state)));
}

}  // namespace engine
