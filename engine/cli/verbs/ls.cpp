#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "client/paging.hpp"
#include "os/project.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

/// A run from before projects were recorded goes by its folder.
std::string project_of_run(const json::value& run) {
  const fs::path runs_folder = fs::path(text_at(run, "dir")).parent_path();
  return member(run, "project").is_string() ? text_at(run, "project") : project_of(runs_folder.parent_path()).string();
}

void print_by_project(const json::array& runs, const std::string& here) {
  std::map<std::string, json::array> projects;
  std::map<std::string, std::string> of_sweeps;
  for (const auto& run : runs) {
    if (!text_at(run, "dir").empty()) of_sweeps.emplace(text_at(run, "sweep"), project_of_run(run));
  }
  for (const auto& run : runs) {
    // A trial that was never valid has no folder.
    const std::string project = text_at(run, "dir").empty() ? of_sweeps[text_at(run, "sweep")] : project_of_run(run);
    projects[project == here ? "" : project].push_back(run);
  }
  for (const auto& [project, its_runs] : projects) {
    if (!project.empty())
      print_line(fmt("{}In {}:", project == projects.begin()->first ? "" : "\n", printable(project)));
    print_runs(its_runs);
  }
}

/// They have no trial yet, so no run stands for them.
void print_waiting_sweeps(Client& client) {
  const json::value found = client.call("sweeps", {{"limit", 500}});
  for (const auto& sweep : found.at("sweeps").as_array()) {
    if (text_at(sweep, "state") == "queued") print_line(run_sentence(sweep));
  }
}

int list(const Arguments& arguments) {
  json::object request;
  if (arguments.has("--state")) request["state"] = checked_state(arguments.one("--state"));
  if (arguments.has("--tag")) request["tag"] = arguments.one("--tag");
  if (arguments.has("FILTER")) request["search"] = join(arguments.all("FILTER"), " ");
  const bool is_filtered = !request.empty();
  if (arguments.has("--sort")) {
    request["sort"] = arguments.one("--sort");
    request["descending"] = arguments.has("--descending");
  }
  const std::string here = project_of(fs::current_path());
  Client client;
  json::value found{{"runs", json::array()}, {"older", 0}};
  if (arguments.has("--all") || arguments.has("FILTER") || arguments.has("--sort")) {
    for_each_run(client, request, [&](const json::value& run) { found.at("runs").as_array().push_back(run); });
  } else {
    request["project"] = here;
    found = client.call("ls", request);
  }
  const json::array& runs = found.at("runs").as_array();
  if (arguments.wants_json()) {
    print_json(runs);
  } else if (runs.empty()) {
    print_line(is_filtered ? "No run matches." : "There are no runs yet. `engine run FILE` starts one.");
  } else {
    print_by_project(runs, here);
    if (!is_filtered && !client.is_with_an_older_engine()) print_waiting_sweeps(client);
    if (const int64_t older = integer_at(found, "older"); older > 0)
      print_line(fmt("And {} that ended earlier: add --all.", older));
  }
  return success;
}

}  // namespace

Verb ls_verb() {
  return {
      "ls",
      "List live runs and the latest that ended, this project's first",
      {{"FILTER", "Every run that matches these words, such as mlp, tag:baseline, s3 or 'val_loss<0.3'", Option::many},
       {"--all", "Every run"},
       {"--state", "Only those in this state", Option::one, "STATE"},
       {"--tag", "Only those with this tag", Option::one, "TAG"},
       {"--sort", "Every run, by best, name, seconds, memory, metrics.NAME or params.KEY", Option::one, "KEY"},
       {"--descending", "With --sort, the highest first"}},
      list};
}

}  // namespace engine::cli
