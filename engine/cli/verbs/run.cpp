#include "cli/display/leaderboard.hpp"
#include "cli/submission/experiments.hpp"
#include "cli/submission/following.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"

namespace engine::cli {
namespace {

void print_results(Client& client, const json::value& report) {
  json::array single_runs;
  for (const auto& one : report.at("runs").as_array()) {
    if (member(one, "sweep").is_null()) single_runs.push_back(one);
  }
  if (!single_runs.empty()) {
    print_line("");
    print_runs(single_runs);
  }
  for (const auto& sweep : report.at("sweeps").as_array()) {
    print_line("");
    print_sweep(client.call("show", {{"targets", json::array{sweep.at("id")}}, {"top", 10}}));
  }
}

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
