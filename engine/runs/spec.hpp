#pragma once

#include "launch/launcher.hpp"
#include "runs/run.hpp"

namespace engine {

/// Resolves a document whose plugins are known. Throws a UsageError.
RunSpec make_spec(const Document& document, const std::map<std::string, PluginBuild>& plugins,
                  const Descriptions& descriptions, const json::value& data_shapes, const Submitter& submitter);

const PluginBuild& model_build(const RunSpec& spec);
/// Equal for runs of one command on the same code, whatever their arguments. "" for a model that is no script.
std::string script_key(const RunSpec& spec);

/// The part of a job that checking and training share, but for its plugins' files.
wire::Job job_for(const RunSpec& spec, const Environment& environment);

/// A folder with a copy of each build of a plugin, under its hash.
struct PluginCopies {
  fs::path folder;

  fs::path file_of(const PluginBuild& build) const { return folder / (build.hash + ".so"); }
  Preload preload_of(const PluginBuild& build) const { return {file_of(build), build.library_path}; }
  /// For wire::Job::plugin_files.
  std::map<std::string, std::string> files_for(const RunSpec& spec) const;
};

}  // namespace engine
