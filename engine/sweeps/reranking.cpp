#include "experiment/monitors.hpp"
#include "run/error.hpp"
#include "run/scorer.hpp"
#include "study/budget.hpp"
#include "sweeps/sweeps.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

struct StoredTrial {
  RunPtr run;
  std::vector<EpochRecord> curve;
};

void require_settled(const Sweep& sweep) {
  if (sweep.is_settled()) return;
  throw std::runtime_error(
      fmt("{0} is under way. To change how it ranks, first `engine pause {0}`, `engine stop {0}` or `engine wait {0}`.",
          label(sweep.record.id)));
}

/// Gives a trial that reports it.
const Run& require_reported(const std::vector<StoredTrial>& trials, const std::string& monitor, const char* key) {
  std::set<std::string> names;
  for (const StoredTrial& trial : trials) {
    if (trial.run->record.summary.contains(monitor)) return *trial.run;
    for (const EpochRecord& report : trial.curve) {
      if (report.metrics.contains(monitor)) return *trial.run;
      for (const auto& metric : report.metrics) names.emplace(metric.key());
    }
  }
  if (monitor.empty()) throw UsageError("sweep.monitor is needed too: the metric to rank by.");
  throw UsageError(
      fmt("sweep.{}: no trial has reported '{}'.{}", key, monitor, suggest(monitor, {names.begin(), names.end()})));
}

void rescore(Run& run, const std::vector<EpochRecord>& curve, const json::object& ranking) {
  RunRecord& record = run.record;
  json::object& fit = run.spec.experiment.at("fit").as_object();
  for (const auto& [key, value] : ranking) fit[key] = value;
  Scorer scorer(fit);
  for (const EpochRecord& report : curve) scorer.add(report);
  scorer.summarize(record.summary);
  const EpochRecord on_disk = record.former_best.value_or(record.best.value_or(EpochRecord{}));
  record.take(scorer.score());
  record.former_best.reset();
  if (record.best && record.best->number() != on_disk.number()) record.former_best = on_disk;
}

}  // namespace

Task<> Sweeps::rerank(SweepPtr sweep, std::shared_ptr<const SweepConfig> amended) {
  require_settled(*sweep);
  std::vector<StoredTrial> trials;
  const auto records = co_await trials_of(sweep->record.id);
  for (const RunRecord& record : records) {
    StoredTrial trial;
    trial.run = co_await runs_.load(record.id);
    co_await storage_.read([&](Database& database) { trial.curve = database.epochs(record.id); });
    if (trial.run) trials.push_back(std::move(trial));
  }
  // Nothing waits from here until all is changed.
  require_settled(*sweep);
  std::erase_if(trials, [](const StoredTrial& trial) { return trial.run->removed; });
  const std::string monitor =
      amended->settings().monitor.empty() ? sweep->study.monitor() : amended->settings().monitor;
  json::object example = require_reported(trials, monitor, "monitor").spec.experiment;
  const Goals& goals = amended->settings().goals;
  for (size_t index = 0; const std::string& name : goals.names()) {
    const char* key = index++ < goals.objectives.size() ? "monitor" : "constraints";
    if (!is_measured(name)) require_reported(trials, name, key);
  }
  Document asked = amended->document();
  asked.tree["sweep"] = {{"monitor", monitor}, {"mode", amended->settings().mode}};
  const Directions declared = declared_directions(sweep->descriptions);
  settle_monitors(example, asked, declared);
  const json::object ranking{{"monitor", monitor}, {"mode", value_at(example, "fit.mode")}};
  Document document = with_ranking_of(*amended, *sweep->config);
  settle_objectives(document, ranking, declared);
  if (!amended->settings().target) document.tree.at("sweep").as_object().erase("target");
  const auto config = std::make_shared<SweepConfig>(std::move(document), sweep->spec.integer_keys);
  const bool has_other_monitor = first_objective(config->table()) != first_objective(sweep->config->table());

  {
    const auto together = storage_.one_commit();
    sweep->study = Study(config, sweep->spec.lessons);
    for (const auto& [run, curve] : trials) {
      if (!run->spec.experiment.empty() && has_other_monitor) {
        rescore(*run, curve, ranking);
        runs_.save_spec(*run);
        runs_.save(run);
        runs_.note(*run, "set", fmt("It is ranked by its {} {}.", superlative(run->record.mode), monitor));
      }
      sweep->study.recall(run->record, curve);
    }
    SweepRecord& record = sweep->record;
    for (const search::Point& point : record.removed_points) sweep->study.mark_tried(point);
    reconfigure(sweep, config);
    const bool was_halted = record.reason == Reason::failures;
    if (was_halted && record.closing.empty() && has_runs_left(record, *config, sweep->study)) {
      move(sweep, State::stopped, Reason::user,
           fmt("It now ranks its trials otherwise. `engine resume {}` goes on.", label(record.id)));
    } else if (was_halted || record.state == State::completed || record.reason == Reason::no_score) {
      conclude(sweep);
    }
  }
  for (const StoredTrial& trial : trials) co_await runs_.write_experiment(*trial.run);
}

}  // namespace engine
