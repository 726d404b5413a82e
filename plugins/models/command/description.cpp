#include "description.hpp"

#include <algorithm>
#include <engine_sdk/directions.hpp>
#include <fstream>
#include <sstream>

#include "process/launch.hpp"
#include "program_services.hpp"

namespace command {
namespace {

using engine_sdk::c_strings;
using engine_sdk::Host;
namespace fs = std::filesystem;

// engine_sdk adds a line for each key that is read, and "*" for all of them.
constexpr const char* keys_read = ".params-read";

/// The command, its scripts, and the modules beside them that they seem to use.
std::string source_of(Host host, const Invocation& invocation) {
  std::string source;
  for (const auto& word : invocation.words) source += word + "\n";
  for (const auto& [name, value] : invocation.variables) source += value + "\n";
  std::vector<fs::path> files = scripts_in(host, invocation);
  for (size_t index = 0; index < files.size(); ++index) {
    std::ostringstream content;
    content << std::ifstream(files[index]).rdbuf();
    source += content.view();
    std::error_code unlisted;
    for (const auto& entry : fs::directory_iterator(files[index].parent_path(), unlisted)) {
      const fs::path& module = entry.path();
      if (module.extension() != ".py" || std::ranges::count(files, module) > 0) continue;
      const auto is_named = [&](const std::string& text) { return content.view().find(text) != std::string::npos; };
      if (is_named("import " + module.stem().string()) || is_named("from " + module.stem().string()) ||
          is_named(module.filename()))
        files.push_back(module);
    }
  }
  return source;
}

/// There is no seeing which keys a program takes from that file.
bool reads_params_file(const std::string& source, const Invocation& invocation) {
  return source.find("params.json") != std::string::npos &&
         (source.find("ENGINE_RUN_DIR") != std::string::npos || invocation.placeholders.contains("run.dir"));
}

std::vector<std::string> keys_passed(const Invocation& invocation) {
  std::vector<std::string> keys(invocation.placeholders.begin(), invocation.placeholders.end());
  // Repeats that are told which run they are differ, and may take their seeds from that.
  if (invocation.placeholders.contains("run.id") || invocation.placeholders.contains("run.dir"))
    keys.emplace_back("seed");
  return keys;
}

}  // namespace

void describe_program(Host host, const Invocation& invocation, const std::vector<std::string>& watched) {
  const engine_program_services& engine = program_services(host);
  if (invocation.resumes_itself) engine.resumes_itself(host.get());
  if (*host.run().dir != 0) return;
  std::vector<std::string> words;
  for (const auto& [name, value] : invocation.variables) words.emplace_back(name).append("=").append(value);
  if (!words.empty()) words.insert(words.begin(), "env");
  words.insert(words.end(), invocation.words.begin(), invocation.words.end());
  engine.command(host.get(), c_strings(words).data());
  if (watched.empty()) return;
  engine.watched(host.get(), c_strings(watched).data());
  const std::string source = source_of(host, invocation);
  if (source.find("engine_sdk") != std::string::npos || reads_params_file(source, invocation)) return;
  const std::vector<std::string> keys(invocation.placeholders.begin(), invocation.placeholders.end());
  engine.receives(host.get(), c_strings(keys).data());
}

bool owes_rate(Host host, const Invocation& invocation) {
  const uint32_t kind = host.experiment()["optimizer"]["learning_rate"].kind();
  return (kind == ENGINE_VALUE_NUMBER || kind == ENGINE_VALUE_INTEGER) &&
         host.experiment()["model"]["metric_patterns"].size() == 0 && !invocation.placeholders.contains("optimizer") &&
         !invocation.placeholders.contains("optimizer.learning_rate") &&
         !reads_params_file(source_of(host, invocation), invocation);
}

void describe_keys_used(Host host, const Invocation& invocation, bool had_client) {
  const engine_program_services& engine = program_services(host);
  std::ifstream record(host.in_run_dir(keys_read));
  if (had_client && !record) return;
  std::vector<std::string> keys = keys_passed(invocation);
  for (std::string key; std::getline(record, key);) keys.push_back(key);
  if (std::ranges::count(keys, "*") > 0 || reads_params_file(source_of(host, invocation), invocation)) return;
  engine.receives(host.get(), c_strings(keys).data());
}

}  // namespace command
