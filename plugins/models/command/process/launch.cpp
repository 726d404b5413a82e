#include "launch.hpp"

#include <unistd.h>

#include <engine_sdk/json_writer.hpp>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "../description.hpp"
#include "../program_services.hpp"
#include "../value_text.hpp"
#include "port.hpp"

namespace command {
namespace {

using engine_sdk::Host;
using engine_sdk::Value;
namespace fs = std::filesystem;

// A larger file on the command line is data or an interpreter, and too slow to hash at each check.
constexpr uintmax_t largest_script = 16U << 20U;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

fs::path in_run(Host host, const fs::path& path) {
  return program_services(host).path_in_run(host.get(), path.c_str());
}

fs::path working_directory(Host host) {
  const Value cwd = host.experiment()["model"]["cwd"];
  const fs::path directory = in_run(host, cwd.string());
  if (!fs::is_directory(directory)) cwd.reject(cwd.string() + " is not a folder.");
  return directory;
}

/// A word that is, or ends in, the absolute path of a frozen script or configuration file leads to the run's copy.
std::string with_frozen_path(Host host, const std::string& word) {
  const size_t start = word.starts_with('/') ? 0 : word.find("=/") + 1;
  if (word[start] != '/' || word.ends_with(".txt")) return word;
  const fs::path copy = in_run(host, word.substr(start));
  std::error_code not_a_file;
  return fs::is_regular_file(copy, not_a_file) ? word.substr(0, start) + copy.string() : word;
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

fs::path find_program(Host host, const Launch& launch) {
  const std::string& name = launch.arguments.front();
  const fs::path directory = launch.directory;
  const Value word = host.experiment()["model"]["command"].at(0);
  if (name.find('/') != std::string::npos) {
    const fs::path path = (directory / name).lexically_normal();
    if (is_program(directory / name)) return directory / name;
    word.reject(fs::exists(path) ? path.string() + " is not executable. Use chmod +x, or put its interpreter first."
                                 : "there is no " + path.string() + ".");
  }
  const auto search_path = launch.environment.find("PATH");
  for (const auto& folder :
       split(search_path != launch.environment.end() ? search_path->second : "/usr/bin:/bin", ':')) {
    if (is_program(directory / folder / name)) return with_frozen_path(host, directory / folder / name);
  }
  word.reject("there is no program '" + name + "' on the PATH. " +
              (name.find(' ') != std::string::npos
                   ? R"(No shell reads the command, so give each word by itself: ["python", "train.py"].)"
                   : "Activate the environment that has it, or give its path."));
}

std::map<std::string, std::string> environment_for(Host host, const Invocation& invocation) {
  std::map<std::string, std::string> environment = invocation.variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (const size_t equals = text.find('='); equals != std::string::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  std::string& python_path = environment["PYTHONPATH"];
  python_path = program_services(host).python_client(host.get()) + (python_path.empty() ? "" : ":" + python_path);
  environment["ENGINE_RUN_DIR"] = host.run().dir;
  environment["ENGINE_CLIENT_PROTOCOL"] = "2";
  environment["PWD"] = working_directory(host);

  // A script that submits experiments must not pass for their parent.
  for (const char* name : {"ENGINE_ATTACH", "ENGINE_TRAINER", "ENGINE_PARSER", "ENGINE_CARD"}) environment.erase(name);
  // The run is no task of Slurm's. With these, Lightning would wait for srun to start its other ranks.
  for (const char* name : {"SLURM_NTASKS", "SLURM_NTASKS_PER_NODE"}) {
    if (!invocation.variables.contains(name)) environment.erase(name);
  }

  // What the submitter has set stands.
  environment.emplace("PYTHONUNBUFFERED", "1");
  // A resume must find list(set(labels)) in the same order, and a fork cannot choose another.
  environment.emplace("PYTHONHASHSEED", "1");
  environment.emplace("TF_FORCE_GPU_ALLOW_GROWTH", "true");
  environment.emplace("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
  environment.emplace("TF_NUM_INTRAOP_THREADS", std::to_string(host.run().threads));
  return environment;
}

/// What the start-up hook needs. See sdk/python/engine_attach.
std::string plan_for_hook(Host host, const Invocation& invocation) {
  engine_sdk::JsonWriter json{engine_sdk::JsonWriter::Layout::spaced};
  json.items("[]", invocation.arguments.size(), [&](size_t index) {
    const Argument& argument = invocation.arguments[index];
    json.out += '[';
    json.string(argument.name);
    json.out += !argument.flag ? ", null, " : *argument.flag ? ", true, " : ", false, ";
    json.items("[]", argument.words.size(),
               [&](size_t word) { json.string(with_frozen_path(host, argument.words[word])); });
    json.out += ']';
  });
  const Value rate = host.experiment()["optimizer"]["learning_rate"];
  const bool has_patterns = host.experiment()["model"]["metric_patterns"].size() > 0;
  return R"({"arguments": )" + json.out + R"(, "has_patterns": )" + (has_patterns ? "true" : "false") +
         R"(, "rate": )" + (owes_rate(host, invocation) ? json_text(rate) : "null") + "}";
}

void write_params(Host host) {
  const Value experiment = host.experiment();
  const std::string path = host.in_run_dir("params.json");
  std::ofstream file(path);
  file << json_text(experiment) << '\n';
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

Launch launch_of(Host host, const Invocation& invocation) {
  Launch launch{.arguments = invocation.words,
                .directory = working_directory(host),
                .environment = environment_for(host, invocation)};
  for (std::string& word : launch.arguments) word = with_frozen_path(host, word);
  launch.program = find_program(host, launch);
  return launch;
}

}  // namespace

std::vector<fs::path> scripts_in(Host host, const Invocation& invocation) {
  std::vector<fs::path> scripts;
  for (size_t index = 0; index < host.experiment()["model"]["command"].size(); ++index) {
    const fs::path path =
        (working_directory(host) / with_frozen_path(host, invocation.words.at(index))).lexically_normal();
    std::error_code not_a_file;
    if (fs::file_size(path, not_a_file) <= largest_script && ::access(path.c_str(), R_OK) == 0) scripts.push_back(path);
  }
  return scripts;
}

void check_launch(Host host, const Invocation& invocation) {
  const Value command = host.experiment()["model"]["command"];
  const Launch launch = launch_of(host, invocation);
  const fs::path directory = launch.directory;
  const auto& words = launch.arguments;
  if (command.size() > 1 && words[0].find("python") != std::string::npos && words[1].ends_with(".py") &&
      !words[1].starts_with('-') && !fs::exists(directory / words[1])) {
    command.at(1).reject("there is no " + (directory / words[1]).lexically_normal().string() +
                         ". The command runs in the experiment's folder, unless model.cwd names another.");
  }
  for (const Value& path : host.experiment()["model"]["shared"].items()) {
    if (!(directory / "")
             .lexically_normal()
             .string()
             .starts_with((directory / path.string() / "").lexically_normal().string()))
      continue;
    path.reject("this is the whole folder in which the script runs. For that, set model.in_place = true.");
  }
  for (const fs::path& script : scripts_in(host, invocation)) host.depend_on_file(script);
}

Launch prepare_launch(Host host, const Invocation& invocation) {
  write_params(host);
  Launch launch = launch_of(host, invocation);
  // torchrun reads its options' defaults from PET_ variables.
  for (const char* name : {"ENGINE_PORT", "MASTER_PORT", "PET_MASTER_PORT"}) {
    if (!invocation.variables.contains(name)) launch.environment[name] = std::to_string(claimed_port());
  }
  if (attaches(host)) launch.environment["ENGINE_ATTACH"] = plan_for_hook(host, invocation);
  return launch;
}

}  // namespace command
