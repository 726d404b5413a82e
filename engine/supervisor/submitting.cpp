#include "run/error.hpp"
#include "run/scorer.hpp"
#include "supervisor/intake.hpp"
#include "supervisor/kept_weights.hpp"
#include "supervisor/requests.hpp"
#include "supervisor/run_folder.hpp"
#include "supervisor/supervisor.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// Goes on past a bad file, so that the user hears of them all at once.
Task<std::vector<CheckedFile>> check_all(Request& request) {
  const control::Caller caller = request.caller();
  const Notify notify = request.notifier();
  std::vector<CheckedFile> files;
  std::vector<std::string> problems;
  for (Document& document : decoded<std::vector<Document>>(request["experiments"])) {
    if (!document.tree.contains("name")) document.tree["name"] = "run";
    try {
      files.push_back(co_await check_file(request.supervisor, std::move(document), caller, notify));
    } catch (const UsageError& error) {
      if (std::ranges::count(problems, error.what()) == 0) problems.emplace_back(error.what());
    }
  }
  if (!problems.empty()) throw UsageError(join(problems, "\n"));
  co_return files;
}

SweepPtr make_sweep(Supervisor& supervisor, CheckedFile& file, int64_t submission) {
  const Document& document = file.sweep->document();
  auto sweep = std::make_shared<Sweep>(supervisor.loop,
                                       SweepRecord{.id = SweepId{++supervisor.sweeps.last_id},
                                                   .name = text_of(member(document.tree, "name")),
                                                   .submission = submission,
                                                   .fingerprint = file.fingerprint,
                                                   .submitted_at = unix_time()},
                                       SweepSpec{encode(document), file.plugins, file.data_shapes, file.spec.submitter,
                                                 file.sweep->number_kinds(), file.program.watched.has_value()});
  sweep->descriptions = std::move(file.descriptions);
  return sweep;
}

/// For a worker that runs by itself, under a debugger. As text, since strict JSON would lose a NaN.
std::string standalone_job(const Supervisor& supervisor, const CheckedFile& file) {
  require_this_machine(file, "debug");
  wire::Job job = job_for(supervisor, file.spec, {});
  // The files themselves and not the engine's copies, so that a debugger's messages name them.
  for (const auto& [reference, build] : file.spec.plugins) job.plugin_files[reference] = build.origin;
  const Device& device = supervisor.inventory.devices.at(file.devices.front());
  job.standalone = true;
  job.attempt = 1;
  job.devices = {{device.name, device.is_gpu()}};
  job.environment["CUDA_VISIBLE_DEVICES"] = device.card ? device.card->uuid : "";
  job.limit = device.total;
  job.live_keys = file.spec.live_keys;
  return dump_json(encode(job));
}

/// Every run gets its folder, or none does.
Task<std::vector<RunPtr>> create_runs(Request& request, std::vector<CheckedFile>& files,
                                      std::shared_ptr<const Environment> environment, int64_t submission) {
  std::vector<RunPtr> runs;
  std::exception_ptr failure;
  std::set<fs::path> kept_weights;
  try {
    for (CheckedFile& file : files) {
      const fs::path folder = runs_folder(request.supervisor, file.spec);
      co_await request.supervisor.loop.offload([&] { keep_initial_weights(file, folder, kept_weights); });
      if (file.sweep) continue;
      runs.push_back(co_await create_run(request.supervisor, file.spec, environment, submission));
      runs.back()->record.fingerprint = file.fingerprint;
    }
    if (request.supervisor.shutting_down)
      throw std::runtime_error("the supervisor is shutting down, so nothing was submitted. Try again.");
    if (request.connection->channel.is_gone()) throw std::runtime_error("the client has left.");
  } catch (...) {
    failure = std::current_exception();
  }
  if (!failure) co_return runs;
  for (const RunPtr& run : runs) co_await request.supervisor.loop.offload([&] { remove_folder(run->record); });
  co_await release_kept_weights(request.supervisor, kept_weights);
  std::rethrow_exception(failure);
}

}  // namespace

Task<json::value> check(Request& request) {
  const Supervisor& supervisor = request.supervisor;
  json::array summaries;
  for (const CheckedFile& file : co_await check_all(request)) {
    json::array devices;
    json::value memory;
    const auto add_device = [&](const std::string& name, const std::string& model) {
      devices.emplace_back(name);
      const auto known = supervisor.dispatcher.remembered(file.spec.footprint_key, model);
      if (known && !known->peak.device.is_zero()) memory = known->peak.device.count();
    };
    for (const size_t index : file.devices)
      add_device(supervisor.inventory.devices.at(index).name, supervisor.inventory.devices.at(index).model);
    if (!file.on_slurm.empty()) add_device(file.on_slurm, file.on_slurm);
    const Score score = Scorer(member(file.spec.experiment, "fit")).score();
    summaries.push_back({{"file", file.file},
                         {"name", file.name()},
                         {"kind", file.sweep ? "sweep" : "run"},
                         {"runs", encode(file.runs())},
                         {"devices", devices},
                         {"memory", memory},
                         {"command", file.program.command.empty() ? json::value() : encode(file.program.command)},
                         {"monitor", score.monitor.empty() ? json::value() : json::value(score.monitor)},
                         {"mode", score.monitor.empty() ? json::value() : json::value(score.mode)},
                         {"data", file.data_shapes},
                         {"experiment", file.spec.experiment}});
    if (request.flag("job")) summaries.back().as_object()["job"] = standalone_job(supervisor, file);
  }
  co_return summaries;
}

Task<json::value> submit(Request& request) {
  Supervisor& supervisor = request.supervisor;
  std::vector<CheckedFile> files = co_await check_all(request);
  json::array skipped;
  if (request.flag("skip_completed")) {
    co_await supervisor.read([&](Database& database) {
      std::erase_if(files, [&](const CheckedFile& file) {
        const bool done = database.has_completed(file.fingerprint);
        if (done) skipped.emplace_back(file.file);
        return done;
      });
    });
  }
  json::object result = co_await enqueue(request, files);
  if (request.flag("skip_completed")) result["skipped"] = skipped;
  co_return result;
}

Task<json::object> enqueue(Request& request, std::vector<CheckedFile>& files) {
  Supervisor& supervisor = request.supervisor;
  const auto environment = std::make_shared<const Environment>(request.caller().environment);
  const int64_t submission = ++supervisor.runs.last_submission;
  const std::vector<RunPtr> runs = co_await create_runs(request, files, environment, submission);

  json::array run_ids;
  json::array sweep_ids;
  const Store::Together together(*supervisor.store);
  for (const RunPtr& run : runs) {
    supervisor.runs.add(run);
    run_ids.push_back(number(run->record.id));
  }
  for (CheckedFile& file : files) {
    if (!file.sweep) continue;
    const SweepPtr sweep = make_sweep(supervisor, file, submission);
    sweep->environment = environment;
    supervisor.sweeps.add(sweep);
    sweep_ids.emplace_back(label(sweep->record.id));
  }
  co_return json::object{{"runs", run_ids}, {"sweeps", sweep_ids}};
}

}  // namespace engine
