#include "supervisor/intake.hpp"

#include "run/error.hpp"
#include "supervisor/run_weights.hpp"
#include "supervisor/script_checks.hpp"
#include "supervisor/slurm_intake.hpp"
#include "supervisor/supervisor.hpp"
#include "sweep/probes.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

// A sweep may hold points that its model refuses. It is refused itself only if this many in a row are.
constexpr int64_t points_tried = 32;

Task<> gather_plugins(Supervisor& supervisor, const Document& document, const control::Caller& caller,
                      CheckedFile& checked) {
  auto uses = plugin_uses(document);
  uses.push_back({"", "control", PluginKind::callback});
  for (const PluginUse& use : uses) {
    try {
      if (!checked.plugins.contains(use.reference)) {
        const PluginBuild build = co_await supervisor.plugins.take(use.reference, caller.environment, caller.directory);
        checked.descriptions[use.reference] =
            co_await supervisor.plugins.describe(build, use.kind == PluginKind::model, caller.environment);
        checked.plugins[use.reference] = build;
      }
      if (checked.descriptions.at(use.reference).kind != use.kind) {
        throw UsageError(fmt("'{}' is {}. `engine plugins` lists both kinds.", use.reference,
                             use.kind == PluginKind::model ? "a callback, not a model" : "a model, not a callback"));
      }
    } catch (const UsageError& error) {
      throw UsageError(document.complaint(use.key_path, error.what()));
    }
  }
}

std::vector<size_t> devices_for(const Supervisor& supervisor, const Document& document, const RunSpec& spec) {
  const Resources resources = resources_of(spec.experiment);
  try {
    return supervisor.inventory.choose(resources.device, spec.submitter.visible_devices, spec.abilities.uses_cuda,
                                       resources.replicas);
  } catch (const UsageError& error) {
    throw UsageError(document.complaint("resources.device", error.what()));
  }
}

std::string fingerprint_of(const CheckedFile& checked) {
  json::object work = checked.spec.experiment;
  // Where and how soon it runs does not change its result.
  work.erase("resources");
  work.erase("slurm");
  json::array parts{work, checked.data_shapes, checked.sweep ? checked.sweep->table() : json::object()};
  for (const auto& [reference, build] : checked.plugins) parts.emplace_back(build.hash);
  return sha256(dump_json(parts));
}

/// Gathers a document's plugins, checks its keys and devices, and gives the resolved experiment.
Task<json::object> check_keys(Supervisor& supervisor, Document document, const control::Caller& caller,
                              CheckedFile& checked) {
  co_await gather_plugins(supervisor, document, caller, checked);
  RunSpec spec = make_spec(document, checked.plugins, checked.descriptions, {}, submitter_of(caller));
  if (supervisor.cluster.takes(resources_of(spec.experiment))) {
    checked.on_slurm = co_await check_for_slurm(supervisor, document, spec, caller.environment);
  } else {
    checked.devices = devices_for(supervisor, document, spec);
  }
  co_return std::move(spec.experiment);
}

/// The same for every value of a sweep. Gives what kind of number each range's key turned out to take.
Task<NumberKinds> check_values(Supervisor& supervisor, std::shared_ptr<const Design> design,
                               const control::Caller& caller, CheckedFile& checked) {
  NumberKinds kinds = design->number_kinds();
  std::set<std::string> untyped_ranges;
  Probes probes(*design);
  while (const auto point = probes.next()) {
    try {
      std::map<std::string, std::string> paths;
      Document document = design->experiment_at(*point, 0, &paths);
      const json::object resolved = co_await check_keys(supervisor, document, caller, checked);
      const auto untyped = resolve(document, checked.descriptions).untyped_keys;
      for (const Axis& axis : design->axes()) {
        if (!axis.values.empty() || !paths.contains(axis.key)) continue;
        const json::value& value = value_at(resolved, paths.at(axis.key));
        if (std::ranges::count(untyped, paths.at(axis.key)) > 0) untyped_ranges.insert(axis.key);
        if (value.is_number()) kinds.emplace(axis.key, value.is_int64());
      }
      probes.passed(*point);
    } catch (const UsageError&) {
      probes.failed(std::current_exception());
    }
    // Which values there are to try depends on the kind, so a wrong guess at one means starting again.
    const auto was_misread = [&](const Axis& axis) {
      return kinds.contains(axis.key) && kinds.at(axis.key) != axis.is_integer;
    };
    if (std::ranges::any_of(design->axes(), was_misread))
      co_return co_await check_values(supervisor, std::make_shared<Design>(design->document(), kinds), caller, checked);
  }
  for (const Axis& axis : design->axes()) {
    if (untyped_ranges.contains(axis.key)) refuse_if_ambiguous(axis, design->document());
  }
  co_return kinds;
}

/// The sweep must rank as its trials do, which may have taken their monitor and its direction from [fit] or a callback.
void settle_ranking(CheckedFile& checked) {
  json::object& fit = checked.spec.experiment.at("fit").as_object();
  Document document = checked.sweep->document();
  if (!fit.contains("monitor") && checked.program.watched)
    fit["monitor"] = monitor_among(*checked.program.watched, document);
  for (const char* key : {"monitor", "mode"}) document.tree.at("sweep").as_object()[key] = member(fit, key);
  checked.sweep = std::make_shared<Design>(std::move(document), checked.sweep->number_kinds());
}

}  // namespace

std::optional<int64_t> CheckedFile::runs() const {
  if (!sweep) return 1;
  const auto points = sweep->planned();
  return points ? std::optional(*points * sweep->settings().repeats) : std::nullopt;
}

void require_inference(const Abilities& abilities, const std::string& whose) {
  if (abilities.saves) return;
  throw UsageError(fmt("{}: to evaluate or predict, a model must save weights. This one does not.", whose));
}

void require_this_machine(const CheckedFile& file, const std::string& verb) {
  if (file.on_slurm.empty()) return;
  throw UsageError(
      fmt("{}: `engine {}` works on this machine's devices, and the file goes to Slurm. Add --set "
          "resources.launcher=local. "
          "For a node's devices, run that there, under srun and with an ENGINE_HOME of its own.",
          file.file, verb));
}

Submitter submitter_of(const control::Caller& caller) {
  const auto visible = caller.environment.find("CUDA_VISIBLE_DEVICES");
  return {caller.directory, caller.umask,
          visible == caller.environment.end() ? std::nullopt : std::optional(visible->second)};
}

const PluginBuild& model_build(const RunSpec& spec) {
  return spec.plugins.at(text_of(member(member(spec.experiment, "model"), "plugin")));
}

RunSpec make_spec(const Document& document, const std::map<std::string, PluginBuild>& plugins,
                  const Descriptions& descriptions, const json::value& data_shapes, const Submitter& submitter) {
  const auto uses = plugin_uses(document);
  Experiment experiment = resolve(document, descriptions);
  const PluginDescription& model = descriptions.at(uses.front().reference);
  RunSpec spec{.experiment = std::move(experiment.tree),
               .abilities = model.abilities,
               .live_keys = experiment.live_keys,
               .submitter = submitter};
  spec.plugins["control"] = plugins.at("control");
  for (const PluginUse& use : uses) spec.plugins[use.reference] = plugins.at(use.reference);
  json::object builds;
  for (const auto& [reference, build] : spec.plugins) builds[reference] = build.hash;
  spec.provenance = {{"engine", ENGINE_VERSION},
                     {"file", document.file},
                     {"runtime", model.runtime.empty() ? json::value() : json::value(model.runtime)},
                     {"plugins", builds},
                     {"inputs", member(data_shapes, "files")},
                     {"git", document.git}};
  spec.footprint_key =
      sha256(dump_json(json::array{model_build(spec).hash, model.runtime, data_shapes, experiment.memory_settings}))
          .substr(0, 32);
  return spec;
}

wire::Job job_for(const Supervisor& supervisor, const RunSpec& spec, const Environment& environment) {
  wire::Job job{.environment = environment,
                .directory = spec.submitter.directory,
                .umask = spec.submitter.umask,
                .experiment = spec.experiment,
                .inference = spec.inference};
  for (const auto& [reference, build] : spec.plugins) job.plugin_files[reference] = supervisor.plugins.file_of(build);
  return job;
}

Task<wire::Checked> check_with_plugins(Supervisor& supervisor, const Document& document, const RunSpec& spec,
                                       const Environment& environment, Notify notify) {
  wire::Job job = job_for(supervisor, spec, environment);
  job.kind = wire::JobKind::check;
  const ErrandResult result = co_await run_errand(supervisor, supervisor.plugins.preload_of(model_build(spec)),
                                                  std::move(job), std::move(notify));
  if (result.data_shapes) co_return wire::Checked{*result.data_shapes, result.program};
  if (result.ended.reason != "invalid") throw std::runtime_error(fmt("{}: {}", document.file, result.ended.message));
  throw UsageError(
      document.complaint(result.ended.key_path.empty() ? "model" : result.ended.key_path, result.ended.message));
}

Task<Descriptions> describe_all(Supervisor& supervisor, std::map<std::string, PluginBuild> plugins, std::string model,
                                Environment environment) {
  Descriptions descriptions;
  for (const auto& [reference, build] : plugins)
    descriptions[reference] = co_await supervisor.plugins.describe(build, reference == model, environment);
  co_return descriptions;
}

Task<CheckedFile> check_inference(Supervisor& supervisor, Document document, Inference inference,
                                  std::map<std::string, PluginBuild> builds, control::Caller caller, Notify notify) {
  caller.environment = co_await environment_for_checks(supervisor, document, caller.environment);
  const std::string model = plugin_uses(document).front().reference;
  CheckedFile checked{.file = document.file, .plugins = builds};
  checked.descriptions = co_await describe_all(supervisor, builds, model, caller.environment);
  co_await gather_plugins(supervisor, document, caller, checked);
  require_inference(checked.descriptions.at(model).abilities, document.file);
  co_await check_keys(supervisor, document, caller, checked);
  const auto make = [&] {
    checked.spec =
        make_spec(document, checked.plugins, checked.descriptions, checked.data_shapes, submitter_of(caller));
    checked.spec.inference = inference;
    checked.spec.live_keys.clear();
    checked.spec.footprint_key = sha256(checked.spec.footprint_key + inference.kind() + inference.output).substr(0, 32);
  };
  make();
  const wire::Checked found =
      co_await check_with_plugins(supervisor, document, checked.spec, caller.environment, notify);
  checked.data_shapes = found.data_shapes;
  make();
  co_return checked;
}

Task<CheckedFile> check_file(Supervisor& supervisor, Document document, control::Caller caller, Notify notify) {
  caller.environment = co_await environment_for_checks(supervisor, document, caller.environment);
  add_default_callbacks(document);
  co_await find_initial_weights(supervisor, document, caller.directory);
  CheckedFile checked{.file = document.file};
  if (document.tree.contains("sweep")) {
    // A dropout rate from 0 to 1 is a real number, however its ends are written.
    NumberKinds kinds = co_await check_values(supervisor, std::make_shared<Design>(document), caller, checked);
    checked.sweep = std::make_shared<Design>(document, std::move(kinds));
    checked.sweep->check_budget();
  } else {
    co_await check_keys(supervisor, document, caller, checked);
  }
  const auto spec_of = [&](const Document& point) {
    return make_spec(point, checked.plugins, checked.descriptions, checked.data_shapes, submitter_of(caller));
  };

  const Design* sweep = checked.sweep.get();
  const int64_t tries = sweep != nullptr ? std::min(points_tried, sweep->size().value_or(points_tried)) : 1;
  std::set<search::Point> tried;
  const auto experiment_number = [&](int64_t number) {
    if (sweep == nullptr) return document;
    // The first is the sweep's own first.
    const auto method = number == 0 ? sweep->settings().method : search::Method::sobol;
    return sweep->experiment_at(
        *tried.insert(search::suggest(method, {sweep->space(), sweep->settings().seed, number, {}, {}, tried})).first);
  };
  std::exception_ptr first_refusal;
  for (int64_t number = 0; number < tries; ++number) {
    Document point;
    try {
      point = experiment_number(number);
      const RunSpec unshaped = spec_of(point);
      const wire::Checked found = co_await check_with_plugins(supervisor, point, unshaped, caller.environment, notify);
      checked.data_shapes = found.data_shapes;
      checked.program = found.program;
    } catch (const UsageError&) {
      if (!first_refusal) first_refusal = std::current_exception();
      continue;
    }
    checked.spec = spec_of(point);
    require_patterns_for_monitors(checked, point);
    if (sweep != nullptr) {
      require_swept_keys_to_reach(*sweep, checked.program);
      settle_ranking(checked);
    }
    checked.fingerprint = fingerprint_of(checked);
    co_return checked;
  }
  std::rethrow_exception(first_refusal);
}

}  // namespace engine
