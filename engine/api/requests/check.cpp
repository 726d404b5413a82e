#include "api/request.hpp"
#include "run/scorer.hpp"

namespace engine {
namespace {

struct CheckParameters {
  std::vector<Document> experiments;
  bool job = false;
};
BOOST_DESCRIBE_STRUCT(CheckParameters, (), (experiments, job))

json::object summary_of(const CheckedFile& file, const Footprints& footprints) {
  json::array devices;
  json::value memory;
  for (const DeviceChoice& device : file.devices) {
    devices.emplace_back(device.name);
    const auto known = footprints.measured(file.spec.footprint_key, device.model);
    if (known && !known->peak.device.is_zero()) memory = known->peak.device.count();
  }
  const Score score = Scorer(member(file.spec.experiment, "fit")).score();
  return {{"file", file.file},
          {"name", file.name()},
          {"kind", file.sweep ? "sweep" : "run"},
          {"runs", encode(file.runs())},
          {"devices", devices},
          {"memory", memory},
          {"command", file.program.command.empty() ? json::value() : encode(file.program.command)},
          {"monitor", score.monitor.empty() ? json::value() : json::value(score.monitor)},
          {"mode", score.monitor.empty() ? json::value() : json::value(score.mode)},
          {"data", file.data_shapes},
          {"experiment", file.spec.experiment}};
}

/// For a worker that runs by itself, under a debugger. As text, since strict JSON would lose a NaN.
std::string standalone_job(const CheckedFile& file, const DeviceLedger& ledger) {
  require_this_machine(file, "debug");
  wire::Job job = job_for(file.spec, {});
  // The files themselves and not the engine's copies, so that a debugger's messages name them.
  for (const auto& [reference, build] : file.spec.plugins) job.plugin_files[reference] = build.origin;
  const Device& device =
      ledger.inventory.devices.at(ledger.options_of(file.spec, resources_of(file.spec.experiment)).front());
  job.standalone = true;
  job.code.reset();
  job.attempt = 1;
  job.devices = {{device.name, device.is_gpu()}};
  job.environment["CUDA_VISIBLE_DEVICES"] = device.card ? device.card->uuid : "";
  job.limit = device.total;
  job.live_keys = file.spec.live_keys;
  return dump_json(encode(job));
}

}  // namespace

Task<json::value> handle_check(Request& request) {
  auto parameters = request.as<CheckParameters>();
  auto files = co_await request.backend.checker.check_all(std::move(parameters.experiments), request.caller(),
                                                          request.notifier(), Purpose::check);
  json::array summaries;
  for (const CheckedFile& file : files) {
    json::object summary = summary_of(file, request.backend.footprints);
    if (parameters.job) summary["job"] = standalone_job(file, request.backend.ledger);
    summaries.push_back(std::move(summary));
  }
  co_return summaries;
}

}  // namespace engine
