#include "submission/script_checks.hpp"

#include <engine_sdk/metric_name.hpp>

#include "experiment/monitors.hpp"
#include "run/error.hpp"
#include "study/reach.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

/// The built-in callbacks add no metrics. Another may.
bool has_foreign_callback(const CheckedFile& file) {
  const fs::path built_in = fs::path(file.plugins.at("control").origin).parent_path();
  return std::ranges::any_of(file.plugins, [&](const auto& plugin) {
    return file.descriptions.at(plugin.first).kind == PluginKind::callback &&
           fs::path(plugin.second.origin).parent_path() != built_in;
  });
}

}  // namespace

void require_patterns_for_monitors(const CheckedFile& file, const Document& document) {
  const auto& metrics = file.program.watched;
  if (!metrics || has_foreign_callback(file)) return;
  for (const Watcher& watcher : watchers_of(file.spec.experiment, document)) {
    const bool is_the_rate =
        watcher.monitor == "learning_rate" && value_at(file.spec.experiment, "optimizer.learning_rate").is_number();
    if (is_the_rate || std::ranges::count(*metrics, watcher.monitor) > 0) continue;
    throw UsageError(
        document.complaint(watcher.path + ".monitor",
                           fmt("model.metric_patterns has no pattern for '{}'. Add one, or monitor another metric.{}",
                               watcher.monitor, suggest(watcher.monitor, *metrics))));
  }
}

void require_swept_keys_to_reach(const SweepConfig& sweep, const ProgramDescription& program) {
  // The program was described at one point, and another may pass more.
  const std::string all_points = dump_json(sweep.table());
  const auto require = [&](const std::string& key, const std::string& path) {
    if (reaches(key, program) || all_points.find("{" + key) != std::string::npos) return;
    throw UsageError(sweep.document().complaint(
        path, fmt("the script is never given {}, so the trials would not differ by it. {}", key, how_to_pass(key))));
  };
  for (const Axis& axis : sweep.axes()) {
    if (!axis.is_cases()) require(axis.key, axis.path);
    for (size_t index = 0; axis.is_cases() && index < axis.values.size(); ++index) {
      for (const auto& value : axis.values[index].as_object()) require(value.key(), fmt("{}.{}", axis.path, index));
    }
  }
}

std::string monitor_among(const std::vector<std::string>& metrics, const Document& sweep) {
  const std::string mode = text_of(value_at(sweep.tree, "sweep.mode"));
  if (metrics.size() == 1 && (mode == "min" || mode == "max")) return metrics.front();
  std::string monitor = engine_sdk::default_monitor(metrics);
  if (!monitor.empty() &&
      (engine_sdk::is_held_out_metric(monitor) || std::ranges::none_of(metrics, engine_sdk::is_held_out_metric)))
    return monitor;
  throw UsageError(sweep.complaint(
      "sweep.monitor", fmt("this key is needed: the metric that ranks the trials, of {}.", join(metrics, ", "))));
}

}  // namespace engine
