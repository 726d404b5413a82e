#include "cli/submission/experiments.hpp"

#include <sys/wait.h>

#include "cli/submission/command_line.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "experiment/experiment.hpp"
#include "experiment/toml_writer.hpp"
#include "run/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine::cli {

namespace {

void add_prerequisites(Document& document, const std::vector<std::string>& names) {
  const json::value& own = member(document.tree, "after");
  json::array all = own.is_array() ? own.get_array() : json::array(own.is_null() ? 0 : 1, own);
  for (const std::string& name : names) all.emplace_back(name);
  document.assign("after", all, {"--after " + join(names, " --after "), fs::current_path(), ""});
}

}  // namespace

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

Option after_option() { return {"--after", "Start when that run or sweep has completed", Option::many, "RUN"}; }

std::vector<std::string> assignments_in(const Arguments& arguments) {
  std::vector<std::string> assignments = arguments.all("--set");
  const auto add = [&](const char* key, const json::value& value) {
    assignments.push_back(fmt("{}={}", key, inline_toml(value)));
  };
  if (arguments.has("--device")) add("resources.device", encode(split(arguments.one("--device"), ',')));
  if (arguments.has("--after")) add("after", arguments.list("--after"));
  if (arguments.has("--name")) add("name", json::value(arguments.one("--name")));
  return assignments;
}

std::vector<Option> experiment_options() {
  return {{"FILE", "Experiment files, or - for standard input", Option::many},
          {"--", "In place of files, a script: -- python train.py --epochs 3"},
          {"--name", "What to call the run", Option::one, "NAME"},
          {"--sweep", "Vary a script's argument, as in width=64,128 or lr=1e-4:1e-1:log", Option::many, "NAME=VALUES"},
          {"--trials", "How many points a sweep tries", Option::one, "N"},
          {"--monitor", "The metric that picks the best epoch, and ranks a sweep's trials", Option::one, "METRIC"},
          {"--mode", "Whether it should fall or rise: min or max", Option::one, "MODE"},
          {"--pruner", "End a sweep's poor trials early: auto, asha or median", Option::one, "PRUNER"},
          after_option(),
          {"--set", "Change a key in every file, as in --set optimizer.learning_rate=1e-4", Option::many, "KEY=VALUE"},
          {"--device", "cpu, cuda, cuda:2, or a list such as cuda:2,cuda:3 to choose from", Option::one, "DEVICE"}};
}

json::object read_experiments(const Arguments& arguments) {
  const std::string here = fs::current_path();
  json::array experiments;
  std::vector<std::string> problems;
  std::map<fs::path, json::value> repositories;
  const bool has_command = arguments.has("--");
  if (has_command == arguments.has("FILE")) {
    throw UsageError(has_command
                         ? fmt("'{}' would be a file, and there is a command too. Put all of the command after --.",
                               arguments.one("FILE"))
                         : "name an experiment's FILE, or a command after --, as in: -- python train.py");
  }
  for (const auto& file : has_command ? std::vector<std::string>{"."} : arguments.all("FILE")) {
    try {
      Document document = has_command ? experiment_for(arguments.all("--")) : read_experiment(file);
      add_default_callbacks(document);
      apply_shorthands(document, arguments);
      for (const auto& assignment : arguments.all("--set")) document.assign(assignment, "--set", here);
      choose_method(document, arguments);
      if (arguments.has("--device")) {
        const auto devices = split(arguments.one("--device"), ',');
        document.assign("resources.device", devices.size() == 1 ? encode(devices.front()) : encode(devices),
                        {"--device " + arguments.one("--device"), here, ""});
      }
      if (arguments.has("--after")) add_prerequisites(document, arguments.all("--after"));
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
