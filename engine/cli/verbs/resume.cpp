#include "cli/submission/experiments.hpp"
#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "os/project.hpp"
#include "run/error.hpp"

namespace engine::cli {
namespace {

int resume(const Arguments& arguments) {
  if (arguments.has("--all") == arguments.has("RUN"))
    throw UsageError("name the runs to resume, or give --all for every paused one.");
  const auto root = arguments.has("--refreeze") ? git_root(fs::current_path()) : std::nullopt;
  const json::value repository =
      root ? json::value{{"root", root->string()}, {"git", git_state(*root)}} : json::value();
  const json::value report = Client().call("resume", {{"targets", arguments.list("RUN")},
                                                      {"all", arguments.has("--all")},
                                                      {"set", arguments.list("--set")},
                                                      {"env", arguments.list("--env")},
                                                      {"refreeze", arguments.has("--refreeze")},
                                                      {"repository", repository},
                                                      {"caller", this_caller()}});
  print_report(report, arguments.wants_json());
  if (!arguments.wants_json() && report.at("runs").as_array().empty() && report.at("sweeps").as_array().empty())
    print_line("Nothing is paused.");
  for (const auto& warning : report.at("warnings").as_array()) print_line("warning: " + text_of(warning), stderr);
  const json::array& refusals = report.at("refusals").as_array();
  for (const auto& refusal : refusals) print_error(text_of(refusal));
  return refusals.empty() ? success : failure;
}

}  // namespace

Verb resume_verb() {
  Option runs = several_runs();
  runs.required = false;
  return {"resume",
          "Continue paused, stopped or failed runs from their checkpoints, in the background",
          {runs,
           {"--all", "Every paused run and sweep"},
           {"--set", "Change a key first. fit.epochs=N takes a finished run further, and sweep.trials=N a sweep",
            Option::many, "KEY=VALUE"},
           {"--refreeze", "Go on with the project's code as it now is. A sweep tries its failed trials again"},
           {"--env", "Go on with this shell's value of a variable, such as a new token", Option::many, "NAME"}},
          resume};
}

}  // namespace engine::cli
