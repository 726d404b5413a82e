#include "run/error.hpp"
#include "supervisor/kept_weights.hpp"
#include "supervisor/requests.hpp"
#include "supervisor/run_folder.hpp"
#include "supervisor/supervisor.hpp"
#include "supervisor/sweep_requests.hpp"
#include "supervisor/targets.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

constexpr int64_t latest_ended = 20;

json::object public_device(const Supervisor& supervisor, const scheduler::Snapshot& now, size_t index) {
  const Device& device = supervisor.inventory.devices[index];
  Bytes reserved;
  json::array runs;
  for (const auto& holding : now.holdings) {
    if (std::ranges::count(holding.devices, index) == 0) continue;
    reserved += holding.reserved.device;
    runs.push_back(number(holding.rank.id));
  }
  const Bytes others =
      device.is_gpu() ? supervisor.memory.strangers_on(device).bytes : supervisor.memory.strangers_on_host();
  return {{"name", device.name},
          {"model", device.model},
          {"uuid", device.card ? json::value(device.card->uuid) : json::value()},
          {"total", device.total.count()},
          {"budget", device.budget.count()},
          {"reserved", reserved.count()},
          {"held_by_others", others.count()},
          {"slots", device.slots},
          {"runs", runs},
          {"enabled", !supervisor.dispatcher.disabled.contains(device.name)},
          {"closed", now.devices[index].closed.empty() ? json::value() : json::value(now.devices[index].closed)}};
}

Task<json::value> public_plugin(Supervisor& supervisor, const std::string& reference, const control::Caller& caller) {
  const PluginBuild build = co_await supervisor.plugins.take(reference, caller.environment, caller.directory);
  json::value plugin = encode(co_await supervisor.plugins.describe(build, false, caller.environment));
  plugin.as_object()["file"] = build.origin;
  co_return plugin;
}

}  // namespace

Task<json::value> list(Request& request) {
  Supervisor& supervisor = request.supervisor;
  RunFilter filter{.most_ended = request.flag("all") ? -1 : latest_ended};
  decode(request["state"], filter.state);
  if (request["tag"].is_string()) filter.tag = text_of(request["tag"]);
  std::vector<RunRecord> records;
  int64_t total = 0;
  co_await supervisor.read([&](Database& database) {
    records = database.runs(filter);
    total = database.count(filter);
  });
  json::array runs;
  for (const RunRecord& stored : records) {
    const RunRecord& record = supervisor.runs.freshest(stored);
    if (!filter.state || record.state == filter.state) runs.push_back(control::to_public(record));
  }
  co_return json::object{{"runs", std::move(runs)}, {"older", total - std::ssize(records)}};
}

Task<json::value> show(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const Targets targets = co_await find_targets(request, Naming::newest);
  if (targets.runs.empty()) co_return co_await show_sweep(request, targets.sweeps.front());
  const Run& run = *targets.runs.front();
  const RunId id = run.record.id;
  json::object shown = control::to_public(run.record);
  shown["experiment"] = run.spec.experiment;
  shown["provenance"] = run.spec.provenance;
  co_await supervisor.read([&](Database& database) { shown["events"] = encode(database.events(id)); });
  co_return shown;
}

Task<json::value> remove(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const Targets targets = co_await find_targets(request, Naming::only);
  const json::value removed = co_await report(supervisor, targets);
  std::vector<RunPtr> runs;
  for (const auto& listed : removed.at("runs").as_array()) {
    if (RunPtr run = co_await supervisor.runs.load(decoded<RunId>(listed.at("id")))) runs.push_back(std::move(run));
  }
  for (const RunPtr& run : runs) {
    if (const auto sweep = run->record.sweep) co_await supervisor.sweeps.load(*sweep);
  }
  const auto in_use = [](const std::string& id) {
    return std::runtime_error(fmt("{0} is under way, so nothing was removed. `engine stop {0}` ends it.", id));
  };
  for (const SweepPtr& sweep : targets.sweeps) {
    if (!sweep->is_settled()) throw in_use(label(sweep->record.id));
  }
  for (const RunPtr& run : runs) {
    if (!run->is_settled()) throw in_use(label(run->record.id));
  }
  std::set<fs::path> kept_weights;
  for (const SweepPtr& sweep : targets.sweeps) add_kept_folders(sweep->design->document().tree, kept_weights);
  for (const RunPtr& run : runs) add_kept_folders(run->spec.experiment, kept_weights);
  for (const SweepPtr& sweep : targets.sweeps) supervisor.sweeps.remove(sweep->record.id);
  for (const RunPtr& run : runs) supervisor.runs.remove(run);
  supervisor.plugins.mark_untidy();
  co_await supervisor.until_committed();
  co_await supervisor.loop.offload([&] {
    for (const RunPtr& run : runs) remove_folder(run->record);
  });
  co_await release_kept_weights(supervisor, kept_weights);
  co_return removed;
}

Task<json::value> devices(Request& request) {
  Supervisor& supervisor = request.supervisor;
  for (const char* action : {"disable", "enable"}) {
    if (request[action].is_null()) continue;
    const std::string name = text_of(request[action]);
    std::vector<std::string> names;
    names.reserve(supervisor.inventory.devices.size());
    for (const Device& device : supervisor.inventory.devices) names.push_back(device.name);
    if (std::ranges::count(names, name) == 0)
      throw UsageError(fmt("there is no device '{}'.{}", name, suggest(name, names)));
    supervisor.dispatcher.set_disabled(name, std::string_view(action) == "disable");
  }
  co_await supervisor.memory.sample_all();
  const scheduler::Snapshot now = supervisor.dispatcher.snapshot();
  json::array found;
  for (size_t index = 0; index < now.devices.size(); ++index) {
    json::object device = public_device(supervisor, now, index);
    if (!supervisor.inventory.devices[index].retired || !device.at("runs").as_array().empty())
      found.push_back(std::move(device));
  }
  co_return found;
}

Task<json::value> plugins(Request& request) {
  const control::Caller caller = request.caller();
  if (const std::string name = text_of(request["name"]); !name.empty())
    co_return co_await public_plugin(request.supervisor, name, caller);
  std::map<std::string, fs::path> files;
  co_await request.supervisor.loop.offload(
      [&] { files = PluginCatalog::available(caller.environment, caller.directory); });
  json::array found;
  for (const auto& [name, file] : files) {
    try {
      found.push_back(co_await public_plugin(request.supervisor, name, caller));
      found.back().as_object()["name"] = name;
    } catch (const UsageError& error) {
      found.push_back({{"name", name}, {"file", file.string()}, {"error", error.what()}});
    }
  }
  co_return found;
}

}  // namespace engine
