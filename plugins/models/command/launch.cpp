#include "launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "value_text.hpp"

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

bool is_key_path(const std::string& text) {
  const auto allowed = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '_' || byte == '.' || byte == '-';
  };
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, allowed);
}

std::string placeholder_text(Host host, const std::string& key, const Value& holder) {
  if (key == "run.dir") return host.run().dir;
  if (key == "run.id") return std::to_string(host.run().id);
  Value value = host.experiment();
  for (const auto& part : split(key, '.')) {
    const bool is_index =
        value.kind() == ENGINE_VALUE_ARRAY && part.find_first_not_of("0123456789") == std::string::npos;
    value = is_index ? value.at(std::strtoull(part.c_str(), nullptr, 10)) : value[part];
  }
  if (!value.exists() || (key == "fit.epochs" && value.integer() == unlimited_epochs)) {
    holder.reject("{" + key + "} names a key that the experiment does not set. Set it, or write {{" + key +
                  "}} for the text itself.");
  }
  return plain_text(value);
}

/// Braces around anything but a key path are left alone, so JSON and code pass through.
std::string filled_in(Host host, const Value& value) {
  const std::string text = plain_text(value);
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t close = text[at] == '{' ? text.find('}', at) : std::string::npos;
    const std::string inside = close == std::string::npos ? "" : text.substr(at + 1, close - at - 1);
    if (inside.starts_with('{') && is_key_path(inside.substr(1)) && text[close + 1] == '}') {
      result += inside + "}";
      at = close + 1;
    } else if (is_key_path(inside)) {
      result += placeholder_text(host, inside, value);
      at = close;
    } else {
      result += text[at];
    }
  }
  return result;
}

std::vector<std::string> command_line(Host host) {
  const Value model = host.experiment()["model"];
  std::vector<std::string> words;
  for (const Value& word : model["command"].items()) words.push_back(filled_in(host, word));
  if (words.empty()) model["command"].reject(R"(it needs at least a program, as in ["python", "train.py"].)");
  for (const auto& name : model["args"].keys()) {
    const Value value = model["args"][name];
    if (value.kind() == ENGINE_VALUE_BOOL && !value.boolean()) continue;
    words.push_back(name.starts_with('-') ? name : "--" + name);
    if (value.kind() == ENGINE_VALUE_BOOL) continue;
    for (const Value& item : value.kind() == ENGINE_VALUE_ARRAY ? value.items() : std::vector{value})
      words.push_back(filled_in(host, item));
  }
  return words;
}

fs::path working_directory(Host host) {
  const Value cwd = host.experiment()["model"]["cwd"];
  if (!fs::is_directory(cwd.string())) cwd.reject(cwd.string() + " is not a folder.");
  return cwd.string();
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

fs::path find_program(Host host, const std::string& name, const fs::path& directory) {
  const Value word = host.experiment()["model"]["command"].at(0);
  if (name.find('/') != std::string::npos) {
    const fs::path path = (directory / name).lexically_normal();
    if (is_program(directory / name)) return directory / name;
    word.reject(fs::exists(path) ? path.string() + " is not executable. Use chmod +x, or put its interpreter first."
                                 : "there is no " + path.string() + ".");
  }
  const char* search_path = std::getenv("PATH");
  for (const auto& folder : split(search_path != nullptr ? search_path : "/usr/bin:/bin", ':')) {
    if (is_program(directory / folder / name)) return directory / folder / name;
  }
  word.reject("there is no program '" + name + "' on the PATH. " +
              (name.find(' ') != std::string::npos
                   ? R"(No shell reads the command, so give each word by itself: ["python", "train.py"].)"
                   : "Activate the environment that has it, or give its path."));
}

/// Plugins are copied before they are loaded, so the worker's own place is the one to go by.
std::string client_directory() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "engine" / "python";
}

std::map<std::string, std::string> environment_for(Host host) {
  std::map<std::string, std::string> environment;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (const size_t equals = text.find('='); equals != std::string::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  std::string& python_path = environment["PYTHONPATH"];
  python_path = client_directory() + (python_path.empty() ? "" : ":" + python_path);
  environment["ENGINE_RUN_DIR"] = host.run().dir;

  // What the submitter has set stands.
  environment.emplace("PYTHONUNBUFFERED", "1");
  environment.emplace("TF_FORCE_GPU_ALLOW_GROWTH", "true");
  environment.emplace("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
  environment.emplace("TF_NUM_INTRAOP_THREADS", std::to_string(host.run().threads));
  return environment;
}

void write_params(Host host) {
  const Value experiment = host.experiment();
  const std::string path = host.in_run_dir("params.json");
  std::ofstream file(path);
  file << json_text(experiment) << '\n';
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace

void check_launch(Host host) {
  const Value command = host.experiment()["model"]["command"];
  const fs::path directory = working_directory(host);
  const auto words = command_line(host);
  find_program(host, words.front(), directory);
  if (command.size() > 1 && words[0].find("python") != std::string::npos && words[1].ends_with(".py") &&
      !words[1].starts_with('-') && !fs::exists(directory / words[1])) {
    command.at(1).reject("there is no " + (directory / words[1]).lexically_normal().string() +
                         ". The command runs in the experiment's folder, unless model.cwd names another.");
  }
  for (size_t index = 0; index < command.size(); ++index) {
    const fs::path path = (directory / words[index]).lexically_normal();
    std::error_code not_a_file;
    if (fs::file_size(path, not_a_file) <= largest_script && ::access(path.c_str(), R_OK) == 0)
      host.depend_on_file(path);
  }
}

Launch prepare_launch(Host host) {
  write_params(host);
  Launch launch{
      .arguments = command_line(host), .directory = working_directory(host), .environment = environment_for(host)};
  launch.program = find_program(host, launch.arguments.front(), launch.directory);
  return launch;
}

}  // namespace command
