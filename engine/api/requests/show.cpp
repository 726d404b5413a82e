#include "api/request.hpp"
#include "os/files.hpp"
#include "run/folder.hpp"
#include "runs/outputs.hpp"
#include "study/budget.hpp"
#include "study/leaderboard.hpp"

namespace engine {
namespace {

struct ShowParameters {
  std::optional<size_t> top;
  bool disk = false;
};
BOOST_DESCRIBE_STRUCT(ShowParameters, (), (top, disk))

/// A run's packages are hundreds, so they stay in its folder. Its script could have written anything there.
json::value python_in(const fs::path& file) {
  try {
    return parse_json(read_file(file));
  } catch (const std::exception&) {
    return nullptr;
  }
}

Task<json::value> show_sweep(Request& request, SweepPtr sweep, std::optional<size_t> most) {
  json::value noise = co_await request.backend.sweeps.noise_in(sweep);
  const auto config = sweep->config;
  json::object shown = control::to_public(request.backend.sweeps.freshest(sweep->record));
  shown.at("trials").as_object()["ended"] = sweep->record.points_made - sweep->study.points_under_way();
  shown["can_resume"] = std::ranges::all_of(sweep->active_trials, [&](RunId id) {
    const RunRecord& trial = request.backend.runs.active().at(id)->record;
    return trial.can_resume || trial.state != State::running;
  });
  shown["noise"] = std::move(noise);
  shown["epochs_spent"] = epochs_spent(sweep->record, sweep->study);
  for (auto& [key, value] : public_results(*config, sweep->study, most.value_or(SIZE_MAX))) shown[key] = value;
  Study::Comparison comparison = sweep->study.compare();
  shown["importance_reports"] = encode(comparison.reports);
  co_await request.backend.loop.offload(
      [&] { shown["importance"] = public_importance(*config, std::move(comparison.observations)); });
  if (most) co_return shown;
  const Targets all{{}, {sweep}};
  json::value found = co_await request.report(all);
  shown["runs"] = std::move(found.at("runs"));
  co_return shown;
}

Task<Bytes> disk_taken_by(Request& request, const Targets& targets) {
  const auto records = co_await request.backend.lookup.records_of(targets);
  DiskUsage usage;
  co_await request.backend.loop.offload([&] {
    for (const auto& [id, record] : records) {
      if (owns_folder(record)) usage.add(record.dir);
    }
  });
  co_return usage.used();
}

Task<json::value> show_run(Request& request, const Run& run) {
  const RunId id = run.record.id;
  json::object shown = control::to_public(run.record);
  shown["experiment"] = run.spec.experiment;
  shown["settings"] = run.spec.script_settings;
  json::object provenance = run.spec.provenance;
  if (run.spec.submitter.code) {
    const fs::path file = fs::path(run.record.dir) / folder::python;
    co_await request.backend.loop.offload([&] { provenance["python"] = python_in(file); });
  }
  shown["provenance"] = std::move(provenance);
  shown["changes"] = control::to_public(run.record.changes);
  co_await request.backend.storage.read([&](Database& database) { shown["events"] = encode(database.events(id)); });
  co_return shown;
}

}  // namespace

Task<json::value> handle_show(Request& request) {
  auto parameters = request.as<ShowParameters>();
  const Targets targets = co_await request.targets(Naming::newest);
  Task<json::value> showing = targets.runs.empty() ? show_sweep(request, targets.sweeps.front(), parameters.top)
                                                   : show_run(request, *targets.runs.front());
  json::value shown = co_await std::move(showing);
  if (!parameters.disk) co_return shown;
  const Bytes disk = co_await disk_taken_by(request, targets);
  shown.as_object()["disk"] = disk.count();
  co_return shown;
}

}  // namespace engine
