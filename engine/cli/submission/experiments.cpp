#include "cli/submission/experiments.hpp"

#include <sys/wait.h>

#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "experiment/experiment.hpp"
#include "run/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine::cli {

json::value git_state(const fs::path& directory) {
  auto [output, its_end] = make_pipe();
  const pid_t git = spawn({.arguments = {"/usr/bin/env", "git", "--no-optional-locks", "status", "--porcelain=v2",
                                         "--branch", "--untracked-files=no"},
                           .environment = current_environment(),
                           .directory = directory,
                           .descriptors = {-1, its_end.get(), -1}});
  its_end = Fd();
  std::string status;
  while (read_some(output.get(), status)) {
  }
  ::waitpid(git, nullptr, 0);
  const auto lines = split(trim(status), '\n');
  if (!lines.front().starts_with("# branch.oid ") || lines.front().ends_with("(initial)")) return nullptr;
  return {{"commit", split(lines.front(), ' ').back()}, {"dirty", !lines.back().starts_with('#')}};
}

std::vector<Option> experiment_options() {
  return {{"FILE", "Experiment files", Option::many, "", true},
          {"--set", "Change a key in every file, as in --set optimizer.learning_rate=1e-4", Option::many, "KEY=VALUE"},
          {"--device", "cpu, cuda, cuda:2, or a list such as cuda:2,cuda:3 to choose from", Option::one, "DEVICE"}};
}

json::object read_experiments(const Arguments& arguments) {
  const std::string here = fs::current_path();
  json::array experiments;
  std::vector<std::string> problems;
  std::map<fs::path, json::value> repositories;
  for (const auto& file : arguments.all("FILE")) {
    try {
      Document document = read_experiment(file);
      add_default_callbacks(document);
      for (const auto& assignment : arguments.all("--set")) document.assign(assignment, "--set", here);
      if (arguments.has("--device")) {
        const auto devices = split(arguments.one("--device"), ',');
        document.assign("resources.device", devices.size() == 1 ? encode(devices.front()) : encode(devices),
                        {"--device " + arguments.one("--device"), here, ""});
      }
      const fs::path folder = fs::absolute(file).parent_path();
      if (!repositories.contains(folder)) repositories[folder] = git_state(folder);
      document.git = repositories.at(folder);
      experiments.push_back(encode(document));
    } catch (const UsageError& error) {
      const std::string problem = error.what();
      problems.push_back(problem.starts_with("--set") && arguments.all("FILE").size() > 1 ? fmt("{}: {}", file, problem)
                                                                                          : problem);
    }
  }
  if (!problems.empty()) throw UsageError(join(problems, "\n"));
  return {{"experiments", std::move(experiments)}, {"caller", this_caller()}};
}

bool show_check_notice(const json::value& event) {
  if (text_at(event, "event") != "notice" || !member(event, "run").is_null()) return false;
  print_line(text_at(event, "message"), stderr);
  return true;
}

}  // namespace engine::cli
