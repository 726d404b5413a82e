#pragma once

#include "protocol/control.hpp"
#include "supervisor/errand.hpp"
#include "supervisor/runs.hpp"
#include "sweep/design.hpp"

// From a document to a run that is ready to queue.
namespace engine {

/// An experiment file that has passed every check.
struct CheckedFile {
  std::string file;
  RunSpec spec;  ///< of a sweep's first sound point
  std::vector<size_t> devices;
  std::string on_slurm;                 ///< in place of devices: its footprint's model, such as "slurm:main/cuda"
  std::shared_ptr<const Design> sweep;  ///< null for a single run
  std::map<std::string, PluginBuild> plugins;
  Descriptions descriptions;
  json::value data_shapes;
  ProgramDescription program;
  std::string fingerprint;

  /// Nothing if only a time or a target ends them.
  std::optional<int64_t> runs() const;
  std::string name() const { return text_of(member(spec.experiment, "name")); }
};

/// Checks keys, then devices, then data, then the plugins' own checks. Throws a UsageError with a file and a line.
Task<CheckedFile> check_file(Supervisor& supervisor, Document document, control::Caller caller, Notify notify);

/// The same for an evaluation or a prediction, with `builds` in place of the plugins as they are now.
Task<CheckedFile> check_inference(Supervisor& supervisor, Document document, Inference inference,
                                  std::map<std::string, PluginBuild> builds, control::Caller caller, Notify notify);

void require_inference(const Abilities& abilities, const std::string& whose);

/// For the verbs that work on this machine's devices alone.
void require_this_machine(const CheckedFile& file, const std::string& verb);

/// Resolves a document whose plugins are known.
RunSpec make_spec(const Document& document, const std::map<std::string, PluginBuild>& plugins,
                  const Descriptions& descriptions, const json::value& data_shapes, const Submitter& submitter);

/// Has the plugins check a resolved experiment.
Task<wire::Checked> check_with_plugins(Supervisor& supervisor, const Document& document, const RunSpec& spec,
                                       const Environment& environment, Notify notify);

/// What the kept builds of a run or a sweep declare.
Task<Descriptions> describe_all(Supervisor& supervisor, std::map<std::string, PluginBuild> plugins, std::string model,
                                Environment environment);

/// The part of a job that checking and training share.
wire::Job job_for(const Supervisor& supervisor, const RunSpec& spec, const Environment& environment);
const PluginBuild& model_build(const RunSpec& spec);

Submitter submitter_of(const control::Caller& caller);

}  // namespace engine
