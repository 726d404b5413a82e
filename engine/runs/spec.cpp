#include "runs/spec.hpp"

#include "text/sha256.hpp"

namespace engine {

const PluginBuild& model_build(const RunSpec& spec) {
  return spec.plugins.at(text_of(member(member(spec.experiment, "model"), "plugin")));
}

std::string script_key(const RunSpec& spec) {
  const json::value& model = member(spec.experiment, "model");
  if (text_of(member(model, "plugin")) != "command") return "";
  const json::array identity{
      member(model, "command"), member(model, "cwd"),
      spec.submitter.code ? json::value(spec.submitter.code->hash) : member(spec.provenance, "inputs")};
  return sha256(dump_json(identity)).substr(0, 32);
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
  json::array decides_memory{model_build(spec).hash, model.runtime, data_shapes, experiment.memory_settings};
  if (submitter.code) {
    spec.provenance["code"] = provenance_of(*submitter.code);
    decides_memory.emplace_back(submitter.code->hash);
  }
  spec.footprint_key = sha256(dump_json(decides_memory)).substr(0, 32);
  return spec;
}

wire::Job job_for(const RunSpec& spec, const Environment& environment) {
  const json::value& inputs = member(spec.provenance, "inputs");
  return {.environment = environment,
          .directory = spec.submitter.directory,
          .umask = spec.submitter.umask,
          .experiment = spec.experiment,
          .inference = spec.inference,
          .code = spec.submitter.code,
          .data_pins = spec.submitter.data_pins,
          .inputs = inputs.is_object() ? inputs.get_object() : json::object()};
}

std::map<std::string, std::string> PluginCopies::files_for(const RunSpec& spec) const {
  std::map<std::string, std::string> files;
  for (const auto& [reference, build] : spec.plugins) files[reference] = file_of(build);
  return files;
}

}  // namespace engine
