#include "store/migrations.hpp"

#include "run/scorer.hpp"
#include "store/reading.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::string mode_in_version_2(const json::value& mode, const std::string& metric) {
  if (mode == "min" || mode == "max") return text_of(mode);
  for (const std::string score :
       {"acc", "accuracy", "auc", "f1", "f1_score", "precision", "recall", "iou", "map", "r2"}) {
    if (metric == score || metric.ends_with("_" + score)) return "max";
  }
  return "min";
}

void pin_mode(json::object& watcher) {
  const std::string monitor = text_of(member(watcher, "monitor"));
  const std::string mode = mode_in_version_2(member(watcher, "mode"), monitor);
  if (!monitor.empty() && mode_of(monitor, {}) != mode) watcher["mode"] = mode;
}

/// `table` is "fit" or "sweep", and `monitor` what it went by, if that is known.
void pin(json::object& experiment, const char* table, const std::string& monitor) {
  json::object& settings = experiment.at(table).as_object();
  if (!monitor.empty()) settings.emplace("monitor", monitor);
  pin_mode(settings);
  if (!member(experiment, "callbacks").is_array()) return;
  for (json::value& callback : experiment.at("callbacks").get_array()) {
    const json::value& plugin = member(callback, "plugin");
    // A sweep's callbacks are stored without their defaults.
    const bool has_mode = member(callback, "mode") == "auto" || plugin == "early_stopping" ||
                          plugin == "reduce_lr_on_plateau" || plugin == "model_checkpoint";
    if (has_mode) pin_mode(callback.as_object());
  }
}

std::vector<int64_t> ids_in(Sqlite& sqlite, const char* table) {
  std::vector<int64_t> ids;
  sqlite.run(fmt("SELECT rowid FROM {} ORDER BY rowid", table), {},
             [&](const Sqlite::Row& row) { ids.push_back(row.integer(0)); });
  return ids;
}

void rewrite(Sqlite& sqlite, const char* table, const char* column, int64_t id,
             const std::function<void(json::object&)>& change) {
  for (const json::object& stored :
       read_records<json::object>(sqlite, fmt("SELECT {} FROM {} WHERE rowid = ?", column, table), {id})) {
    json::object changed = stored;
    change(changed);
    if (changed != stored)
      sqlite.run(fmt("UPDATE {} SET {} = ? WHERE rowid = ?", table, column), {dump_json(changed), id});
  }
}

}  // namespace

void pin_monitors(Sqlite& sqlite) {
  std::map<int64_t, std::string> sweeps_monitors;
  for (const int64_t id : ids_in(sqlite, "runs")) {
    rewrite(sqlite, "runs", "record", id, [&](json::object& record) {
      const std::string monitor = text_of(member(record, "monitor"));
      if (const auto* sweep = member(record, "sweep").if_int64(); sweep != nullptr && !monitor.empty())
        sweeps_monitors.emplace(*sweep, monitor);
      rewrite(sqlite, "run_specs", "spec", id, [&](json::object& spec) {
        json::object& experiment = spec.at("experiment").as_object();
        if (experiment.empty()) return;
        pin(experiment, "fit", monitor);
        if (!monitor.empty()) record["mode"] = mode_in_version_2(member(experiment.at("fit"), "mode"), monitor);
      });
    });
  }
  for (const int64_t id : ids_in(sqlite, "sweep_specs")) {
    rewrite(sqlite, "sweep_specs", "spec", id,
            [&](json::object& spec) { pin(spec.at("document").at("tree").as_object(), "sweep", sweeps_monitors[id]); });
  }
}

}  // namespace engine
