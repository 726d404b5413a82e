#pragma once

#include "launch/launcher.hpp"
#include "loop/loop.hpp"

namespace engine {

struct Supervisor;

using Notify = std::function<void(const std::string&)>;

struct ErrandResult {
  std::optional<PluginDescription> description;
  std::optional<json::value> data_shapes;
  ProgramDescription program;
  wire::Ended ended;  ///< says why, if the job gave neither
};

/// Runs a job that is not scheduled, describing or checking, to its end. `notify` hears what it reports on the way.
Task<ErrandResult> run_errand(Supervisor& supervisor, Preload preload, wire::Job job, Notify notify);

/// "was killed by SIGSEGV (Segmentation fault). Its last lines: ...".
std::string describe_death(const Exit& exit, const std::string& last_lines);

}  // namespace engine
