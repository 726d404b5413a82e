#include "supervisor/sweep_requests.hpp"

#include "run/error.hpp"
#include "run/folder.hpp"
#include "supervisor/attempt.hpp"
#include "supervisor/intake.hpp"
#include "supervisor/slurm_intake.hpp"
#include "supervisor/supervisor.hpp"
#include "supervisor/targets.hpp"
#include "sweep/budget.hpp"
#include "sweep/leaderboard.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

void refuse_if_spent(const Sweep& sweep, const Design& design, bool has_trials_to_resume) {
  const SweepRecord& record = sweep.record;
  const std::string id = label(record.id);
  const std::string spent = budget_spent(record, design, sweep.study);
  if (spent.empty() && (has_trials_to_resume || has_runs_left(record, design, sweep.study))) return;
  if (spent.empty() && design.size() == record.points_made)
    throw std::runtime_error(fmt("{} is {}, and has tried every point: space exhausted.", id, label(record.state)));
  const std::string more = spent.empty()           ? fmt("trials={}", 2 * record.points_made)
                           : spent == "time_limit" ? "time=TIME, with more than it has had,"
                                                   : "target=VALUE, with a better one,";
  throw std::runtime_error(
      fmt("{0} is {2}. `engine resume {0} --set sweep.{1}` takes it further.", id, more, label(record.state)));
}

}  // namespace

SweepAmendment amend_sweep(const Request& request, const Sweep& sweep) {
  Document document = sweep.design->document();
  std::set<std::string> paths;
  for (const auto& assignment : request.strings("set")) paths.insert(document.assign(assignment, "", "/"));
  const size_t of_ranking = paths.count("sweep.monitor") + paths.count("sweep.mode");
  for (const std::string& path : paths) {
    const auto changeable =
        std::array{"sweep.trials", "sweep.time", "sweep.target", "sweep.max_parallel", "sweep.monitor", "sweep.mode"};
    if (std::ranges::count(changeable, path) > 0) continue;
    throw UsageError(fmt("{} cannot change once a sweep has begun. These can: {}.", path,
                         join({changeable.begin(), changeable.end()}, ", ")));
  }
  // The mode was the old metric's.
  if (!paths.contains("sweep.mode") && paths.contains("sweep.monitor") &&
      text_of(value_at(document.tree, "sweep.monitor")) != sweep.study.monitor())
    document.tree.at("sweep").as_object()["mode"] = "auto";
  return {std::make_shared<Design>(std::move(document), sweep.spec.integer_keys), paths.size() > of_ranking,
          of_ranking > 0};
}

Task<> describe_plugins(Request& request, SweepPtr sweep) {
  if (!sweep->descriptions.empty()) co_return;
  const auto design = sweep->design;
  const std::string model = text_of(value_at(design->document().tree, "model.plugin"));
  const Environment environment =
      co_await environment_for_checks(request.supervisor, design->document(), request.caller().environment);
  sweep->descriptions = co_await describe_all(request.supervisor, sweep->spec.plugins, model, environment);
}

json::object winner_of(const Sweep& sweep) {
  const std::string id = label(sweep.record.id);
  const Study& study = sweep.study;
  const auto winner = study.winner();
  if (sweep.record.reason == "unused_parameter")
    throw std::runtime_error(fmt("{} has no winner: {}", id, sweep.record.message));
  if (!winner) {
    throw std::runtime_error(fmt("no trial of {0} has completed with a value for {1}. `engine show {0}` lists them.",
                                 id, study.monitor().empty() ? "its metric" : study.monitor()));
  }
  return public_point(*sweep.design, study, *winner);
}

Task<std::vector<RunPtr>> wake(Request& request, SweepPtr sweep, std::shared_ptr<const Design> design) {
  Supervisor& supervisor = request.supervisor;
  const auto is_leaving = [&](RunId id) {
    const auto& attempt = supervisor.runs.active().at(id)->attempt;
    return attempt && attempt->is_leaving();
  };
  while (sweep->record.state != State::running && std::ranges::any_of(sweep->active_trials, is_leaving))
    co_await supervisor.changed.wait();
  co_await describe_plugins(request, sweep);
  std::vector<RunPtr> runs;
  const auto trials = co_await trials_of(supervisor, sweep->record.id);
  for (const RunRecord& trial : trials) {
    const bool left_with_it =
        trial.state == State::stopped && std::ranges::count(sweep->record.suspended, trial.id) > 0;
    if (trial.state != State::paused && !left_with_it) continue;
    const RunPtr run = co_await supervisor.runs.load(trial.id);
    if (run) runs.push_back(run);
  }
  if (sweep->record.state == State::completed || sweep->record.reason == "no_score")
    refuse_if_spent(*sweep, *design, !runs.empty());
  co_return runs;
}

Task<json::value> show_sweep(Request& request, SweepPtr sweep) {
  Supervisor& supervisor = request.supervisor;
  const auto design = sweep->design;
  const auto most = decoded<std::optional<size_t>>(request["top"]);
  json::object shown = control::to_public(sweep->record);
  for (auto& [key, value] : public_results(*design, sweep->study, most.value_or(SIZE_MAX))) shown[key] = value;
  Study::Comparison comparison = sweep->study.compare();
  shown["importance_reports"] = encode(comparison.reports);
  co_await supervisor.loop.offload(
      [&] { shown["importance"] = public_importance(*design, std::move(comparison.observations)); });
  if (most) co_return shown;
  const Targets all{{}, {sweep}};
  json::value found = co_await report(supervisor, all);
  shown["runs"] = std::move(found.at("runs"));
  co_return shown;
}

Task<json::value> best(Request& request) {
  const Targets targets = co_await find_targets(request, Naming::newest);
  if (targets.sweeps.empty())
    throw UsageError("this takes a sweep, such as s3. `engine show` gives a run's best epoch.");
  const SweepPtr sweep = targets.sweeps.front();
  const Study& study = sweep->study;
  json::object winner = winner_of(*sweep);
  winner["sweep"] = label(sweep->record.id);
  winner["monitor"] = study.monitor();
  winner["mode"] = study.mode();
  winner["repeats"] = sweep->design->settings().repeats;
  const RunPtr run = co_await request.supervisor.runs.load(decoded<RunId>(winner.at("runs").at(0)));
  if (!run) throw std::runtime_error("its best run has just been removed.");
  winner["file"] = (fs::path(run->record.dir) / folder::experiment).string();
  winner["experiment"] = run->spec.experiment;
  co_return winner;
}

}  // namespace engine
