#include "submission/checker.hpp"

#include <unistd.h>

#include "experiment/on_end.hpp"
#include "experiment/toml_reader.hpp"
#include "run/error.hpp"
#include "study/probes.hpp"
#include "submission/frozen_files.hpp"
#include "submission/lessons.hpp"
#include "submission/run_weights.hpp"
#include "submission/script_checks.hpp"
#include "submission/upstream.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

// A sweep may hold points that its model refuses. It is refused itself only if this many in a row are.
constexpr int64_t points_tried = 32;

void require_on_end(const Document& document, const control::Caller& caller) {
  const std::string program = text_of(value_at(document.tree, "on_end.0"));
  if (program.starts_with('/') && fs::exists(program) && ::access(program.c_str(), X_OK) != 0)
    throw UsageError(
        document.complaint("on_end", program + " is not executable. Use chmod +x, or put its interpreter first."));
  const std::string script = text_of(value_at(document.tree, "on_end.1"));
  if ((script.ends_with(".py") || script.ends_with(".sh")) && script.find(' ') == std::string::npos &&
      !fs::exists(fs::path(caller.directory) / script))
    throw UsageError(
        document.complaint("on_end", no_such_path(fs::path(document.origin_of("on_end").directory) / script)));
  if (program.empty() || !find_program(program, caller.environment).empty()) return;
  throw UsageError(document.complaint(
      "on_end",
      fmt(R"(there is no program '{}' beside the file or on the PATH. No shell reads it, so give each word by itself: ["python", "notify.py"].)",
          program)));
}

/// The sweep would silently undo them.
void refuse_overridden_settings(const SweepConfig& sweep) {
  for (const Axis& axis : sweep.axes()) {
    const auto origin = sweep.document().origins.find(axis.key);
    if (origin == sweep.document().origins.end() || origin->second.typed.empty() || !axis.dimension.conditions.empty())
      continue;
    throw UsageError(sweep.document().complaint(
        axis.key,
        fmt("the sweep varies this key. To fix it, set sweep.parameters.{}=[{}].", axis.key, origin->second.typed)));
  }
}

/// The sweep must rank as its trials do, which may have taken their monitor and its direction from [fit] or a callback.
void settle_ranking(CheckedFile& checked) {
  json::object& fit = checked.spec.experiment.at("fit").as_object();
  Document document = checked.sweep->document();
  if (!fit.contains("monitor") && checked.program.watched)
    fit["monitor"] = monitor_among(*checked.program.watched, document);
  settle_objectives(document, fit, declared_directions(checked.descriptions));
  checked.sweep = std::make_shared<SweepConfig>(std::move(document), checked.sweep->number_kinds());
}

}  // namespace

std::string fingerprint_of(const CheckedFile& checked) {
  json::object work = checked.spec.experiment;
  // Where and how soon it runs does not change its result.
  work.erase("resources");
  work.erase("slurm");
  work.erase("on_end");
  work.erase("note");
  json::array parts{work, checked.data_shapes, checked.sweep ? checked.sweep->table() : json::object()};
  for (const auto& [reference, build] : checked.plugins) parts.emplace_back(build.hash);
  if (const auto& code = checked.spec.submitter.code) parts.emplace_back(code->hash + code->data_stamp);
  return sha256(dump_json(parts));
}

std::optional<int64_t> CheckedFile::runs() const {
  if (!sweep) return 1;
  const auto points = sweep->planned();
  return points ? std::optional(*points * sweep->settings().repeats) : std::nullopt;
}

Precedent precedent_of(const Target& target) {
  Precedent precedent{.names = names_of(target.prerequisites())};
  if (const SweepPtr& sweep = target.sweep) {
    const SweepSpec& spec = sweep->spec;
    precedent = {sweep->config->document(), spec.plugins,    spec.data_shapes, spec.submitter,
                 spec.integer_keys,         spec.is_watched, precedent.names};
  } else {
    const RunSpec& spec = target.run->spec;
    precedent.document = {text_of(member(spec.provenance, "file")),
                          spec.experiment,
                          {{"", {"run " + target.id(), spec.submitter.directory, ""}}},
                          member(spec.provenance, "git")};
    precedent.plugins = spec.plugins;
    precedent.data_shapes = {{"files", member(spec.provenance, "inputs")}};
    precedent.submitter = spec.submitter;
  }
  // A script's files are in its frozen code.
  precedent.document.has_checked_paths = precedent.submitter.code.has_value();
  return precedent;
}

void require_this_machine(const CheckedFile& file, const std::string& verb) {
  if (Document document{file.file, file.spec.experiment};
      std::ranges::any_of(references_in(document), &RunReference::is_well_formed))
    throw UsageError(fmt("{}: it starts from a run that has not ended. `engine wait` for that before `engine {}`.",
                         file.file, verb));
  if (file.launcher == "local") return;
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

Task<> Checker::gather_plugins(const Document& document, const control::Caller& caller, CheckedFile& checked) {
  auto uses = plugin_uses(document);
  uses.push_back({"", "control", PluginKind::callback});
  for (const PluginUse& use : uses) {
    try {
      if (!checked.plugins.contains(use.reference)) {
        const PluginBuild build = co_await plugins_.take(use.reference, caller.environment, caller.directory);
        checked.descriptions[use.reference] =
            co_await plugins_.describe(build, use.kind == PluginKind::model, caller.environment);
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

/// Gathers a document's plugins, checks its keys and devices, and gives the resolved experiment.
Task<json::object> Checker::check_keys(Document document, const control::Caller& caller, CheckedFile& checked) {
  co_await gather_plugins(document, caller, checked);
  RunSpec spec = make_spec(document, checked.plugins, checked.descriptions, {}, submitter_of(caller));
  if (runs_a_script(spec, checked.descriptions)) add_project_paths(spec.experiment, checked.project);
  checked.launcher = dispatcher_.launcher_of(spec.experiment);
  checked.devices = co_await dispatcher_.placement_for(spec.experiment).check(document, spec, caller.environment);
  co_return std::move(spec.experiment);
}

/// The same for every value of a sweep. Gives what kind of number each range's key turned out to take.
Task<NumberKinds> Checker::check_values(std::shared_ptr<const SweepConfig> config, const control::Caller& caller,
                                        CheckedFile& checked) {
  NumberKinds kinds = config->number_kinds();
  std::set<std::string> untyped_ranges;
  Probes probes(*config);
  while (const auto point = probes.next()) {
    try {
      std::map<std::string, std::string> paths;
      Document document = config->experiment_at(*point, 0, &paths);
      const json::object resolved = co_await check_keys(document, caller, checked);
      const auto untyped = resolve(document, checked.descriptions).untyped_keys;
      for (const Axis& axis : config->axes()) {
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
    if (std::ranges::any_of(config->axes(), was_misread))
      co_return co_await check_values(std::make_shared<SweepConfig>(config->document(), kinds), caller, checked);
  }
  for (const Axis& axis : config->axes()) {
    if (untyped_ranges.contains(axis.key)) refuse_if_ambiguous(axis, config->document());
  }
  co_return kinds;
}

Task<std::shared_ptr<const SweepConfig>> Checker::check_space(std::shared_ptr<const SweepConfig> config,
                                                              const control::Caller& caller, CheckedFile& checked) {
  // A dropout rate from 0 to 1 is a real number, however its ends are written.
  NumberKinds kinds = co_await check_values(config, caller, checked);
  config = std::make_shared<SweepConfig>(config->document(), std::move(kinds));
  config->check_budget();
  const search::Point some = search::sobol_point(config->space(), config->settings().seed, 0);
  for (const json::object& start : config->starts()) {
    // Within the space, it is a combination like any other.
    const search::Point point = config->start_at(start, some);
    if (!config->space().contains(point)) co_await check_keys(config->experiment_at(point), caller, checked);
  }
  co_return config;
}

Task<wire::Checked> Checker::check_with_plugins(const Document& document, const RunSpec& spec,
                                                const Environment& environment, Notify notify, Purpose purpose) {
  wire::Job job = job_for(spec, environment);
  // They are looked at once their run has ended.
  if (text_of(value_at(job.experiment, "init.weights")).starts_with("run:")) job.experiment.erase("init");
  job.keeps = purpose == Purpose::run;
  if (job.keeps && job.code) job.experiment = without_upstream(std::move(job.experiment));
  job.kind = wire::JobKind::check;
  job.plugin_files = plugins_.copies().files_for(spec);
  const PreflightResult result =
      co_await preflight_.run(plugins_.copies().preload_of(model_build(spec)), std::move(job), std::move(notify));
  if (result.checked) co_return *result.checked;
  if (AnyReason(result.ended.reason) != Reason::invalid)
    throw std::runtime_error(fmt("{}: {}", document.file, result.ended.message));
  throw UsageError(
      document.complaint(result.ended.key_path.empty() ? "model" : result.ended.key_path, result.ended.message));
}

Task<Environment> Checker::environment_for_checks(const Document& document, Environment environment) {
  return dispatcher_.placement_for(document.tree).environment_for_checks(document, std::move(environment));
}

Task<> Checker::check_placement(const Document& document, const RunSpec& spec, const Environment& environment) {
  co_await dispatcher_.placement_for(spec.experiment).check(document, spec, environment);
}

Task<> Checker::check_again(const Document& document, const RunSpec& spec, const Environment& environment) {
  co_await check_placement(document, spec, environment);
  co_await check_with_plugins(document, spec, environment, nullptr);
}

Task<wire::Checked> Checker::refreeze(Document document, RunSpec spec, Environment environment) {
  environment = co_await environment_for_checks(document, std::move(environment));
  co_return co_await check_with_plugins(document, spec, environment, nullptr, Purpose::run);
}

Task<std::vector<CheckedFile>> Checker::check_all(std::vector<Document> documents, control::Caller caller,
                                                  Notify notify, Purpose purpose, bool skips_completed) {
  for (Document& document : documents) document.tree.emplace("name", "run");
  std::vector<CheckedFile> files(documents.size());
  std::vector<std::string> problems;
  std::set<std::string> read_from;
  for (Document& document : documents) {
    for (const RunReference& reference : references_in(document)) read_from.insert(reference.run);
  }
  KnownNames siblings;
  for (const size_t index : dependency_order(documents)) {
    const std::string name = text_of(member(documents[index].tree, "name"));
    CheckedFile& file = files[index];
    siblings.erase(name);
    try {
      file = co_await check_file(std::move(documents[index]), caller, notify, purpose, siblings);
      if (skips_completed && !file.prerequisites.are_awaited)
        file.completed_as = co_await lookup_.completed_as(file.fingerprint);
      if (!file.completed_as.empty() && read_from.contains(name)) {
        const auto earlier = co_await lookup_.trained_runs(file.completed_as, std::vector<fs::path>());
        if (earlier.front()->record.is_cleaned) file.completed_as.clear();
      }
    } catch (const UsageError& error) {
      if (std::ranges::count(problems, error.what()) == 0) problems.emplace_back(error.what());
    }
    siblings[name] = file.completed_as;
  }
  if (!problems.empty()) throw UsageError(join(problems, "\n"));
  co_return files;
}

Task<CheckedFile> Checker::check_file(Document document, control::Caller caller, Notify notify, Purpose purpose,
                                      KnownNames known) {
  caller.environment = co_await environment_for_checks(document, caller.environment);
  CheckedFile checked{.file = document.file};
  anchor_on_end(document);
  require_on_end(document, caller);
  co_await check_settings(document, caller, std::move(known), NumberKinds(), checked);
  const Document point = co_await check_a_point(document, submitter_of(caller), caller, notify, purpose, checked);
  require_patterns_for_monitors(checked, point);
  if (checked.sweep) {
    require_swept_keys_to_reach(*checked.sweep, checked.program);
    settle_ranking(checked);
  }
  checked.fingerprint = fingerprint_of(checked);
  co_return checked;
}

Task<CheckedFile> Checker::check_kept(Precedent precedent, control::Caller caller, Notify notify) {
  Document& document = precedent.document;
  caller.environment = co_await environment_for_checks(document, caller.environment);
  CheckedFile checked{.file = document.file, .plugins = precedent.plugins, .data_shapes = precedent.data_shapes};
  if (precedent.is_watched) checked.program.watched.emplace();
  const std::string model = plugin_uses(document).front().reference;
  checked.descriptions = co_await plugins_.describe_all(checked.plugins, model, caller.environment);
  // What it links to has been free to change until now.
  if (auto& code = precedent.submitter.code) code->linked_at = loop_.unix_time();
  anchor_on_end(document);
  co_await check_settings(document, caller, precedent.names, precedent.number_kinds, checked);
  co_await check_a_point(document, precedent.submitter, caller, notify, Purpose::run, checked);
  if (checked.sweep) settle_ranking(checked);
  checked.fingerprint = fingerprint_of(checked);
  co_return checked;
}

Task<> Checker::check_settings(Document& document, const control::Caller& caller, KnownNames known, NumberKinds kinds,
                               CheckedFile& checked) {
  add_default_callbacks(document);
  co_await pin_teachers(lookup_, document, caller.directory, known);
  checked.prerequisites = co_await find_prerequisites(loop_, lookup_, document, caller.directory, std::move(known));
  if (!document.tree.contains("sweep")) {
    co_await check_keys(document, caller, checked);
    co_return;
  }
  checked.sweep = co_await check_space(std::make_shared<SweepConfig>(document, std::move(kinds)), caller, checked);
  refuse_overridden_settings(*checked.sweep);
  // It may be waiting for the sweep that it is to learn from.
  if (!checked.prerequisites.are_awaited)
    checked.lessons = co_await gather_lessons(lookup_, checked.sweep, caller.directory);
}

/// Has the plugins check the experiment, or a sweep's first sound point, which it gives. It sets `checked.spec`.
Task<Document> Checker::check_a_point(const Document& document, Submitter submitter, const control::Caller& caller,
                                      Notify notify, Purpose purpose, CheckedFile& checked) {
  const bool is_frozen = submitter.code.has_value();
  if (checked.sweep && purpose == Purpose::run && submitter.data_pins.empty() && !checked.prerequisites.are_awaited)
    submitter.data_pins = new_data_pins(checked.descriptions, caller.environment);
  const auto spec_of = [&](const Document& point) {
    return make_spec(point, checked.plugins, checked.descriptions, checked.data_shapes, submitter);
  };

  const SweepConfig* sweep = checked.sweep.get();
  const int64_t tries = sweep != nullptr ? std::min(points_tried, sweep->size().value_or(points_tried)) : 1;
  std::set<search::Point> tried;
  const auto experiment_number = [&](int64_t number) {
    if (sweep == nullptr) return document;
    // The first is the sweep's own first, unless it learns from another.
    const auto method = number == 0 ? sweep->settings().method : search::Method::sobol;
    search::Point point = search::suggest(method, {sweep->space(), sweep->settings().seed, number, {}, {}, tried});
    if (number == 0 && !sweep->starts().empty()) point = sweep->start_at(sweep->starts().front(), point);
    return sweep->experiment_at(*tried.insert(point).first);
  };
  std::exception_ptr first_refusal;
  for (int64_t number = 0; number < tries; ++number) {
    Document point;
    try {
      point = experiment_number(number);
      if (is_frozen) checked.data_shapes = with_upstream(checked.data_shapes, document.tree);
      RunSpec unshaped = checked.spec = spec_of(point);
      if (is_frozen) co_return point;
      if (runs_a_script(unshaped, checked.descriptions)) {
        add_project_paths(unshaped.experiment, checked.project);
        checked.project.folder = (fs::path(caller.directory) / document.file).parent_path();
        checked.project.runs = runs_.parent_folder(unshaped);
        unshaped.submitter.code = {checked.project};
      }
      const wire::Checked found = co_await check_with_plugins(point, unshaped, caller.environment, notify, purpose);
      submitter.code = found.code;
      checked.data_shapes = found.code ? with_upstream(found.data_shapes, document.tree) : found.data_shapes;
      checked.program = found.program;
    } catch (const UsageError&) {
      if (!first_refusal) first_refusal = std::current_exception();
      continue;
    }
    checked.spec = spec_of(point);
    co_return point;
  }
  std::rethrow_exception(first_refusal);
}

}  // namespace engine
