
#include "cli/submission/experiments.hpp"
#include "cli/submission/following.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"

namespace engine::cli {
namespace {

int run(const Arguments& arguments) {
  json::object request = read_experiments(arguments);
  request["skip_completed"] = arguments.has("--skip-completed");
  return submit_and_follow("submit", std::move(request), arguments, print_results);
}

}  // namespace

Verb run_verb() {
  auto options = experiment_options();
  options.push_back({"--detach", "Return at once, and leave the runs going"});
  options.push_back(
      {"--skip-completed", "Leave out files that have completed before with the same settings and plugins"});
  return {"run", "Check every file, submit all or none, and show progress. Ctrl-C stops the runs, and twice kills them",
          options, run};
}

}  // namespace engine::cli
