#include "client/comparison.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <set>

#include "client/describe.hpp"
#include "os/process.hpp"
#include "project/archive.hpp"
#include "project/file_kinds.hpp"
#include "text/format.hpp"

namespace engine::client {
namespace {

/// By their paths in the project. An experiment's own file is compared as settings.
std::map<std::string, std::string> files_in(const std::string& file) {
  const project::Archive archive(file, "/");
  std::map<std::string, std::string> files;
  for (size_t index = 0; index < archive.copies().size(); ++index) {
    const project::Copy& copy = archive.copies()[index];
    if (S_ISDIR(copy.mode)) continue;
    if (std::string content = archive.content(index); !project::is_experiment(copy.path, content))
      files[copy.path.substr(1)] = std::move(content);
  }
  return files;
}

Fd in_memory(const std::string& bytes) {
  Fd file(::memfd_create("code", MFD_CLOEXEC));
  write_all(file.get(), bytes, "a file in memory");
  return file;
}

std::string unified_diff(const std::string& name, const std::string& before, const std::string& after) {
  const Environment environment = current_environment();
  const fs::path program = find_program("diff", environment);
  if (program.empty()) throw std::runtime_error("comparing code needs `diff` on the PATH. Install diffutils.");
  const Fd first = in_memory(before);
  const Fd second = in_memory(after);
  auto [output, its_end] = make_pipe();
  const pid_t pid =
      spawn({.arguments = {program, "-u", "-L", "a/" + name, "-L", "b/" + name, "/proc/self/fd/3", "/proc/self/fd/4"},
             .environment = environment,
             .descriptors = {-1, its_end.get(), -1, first.get(), second.get()}});
  its_end = Fd();
  std::string patch;
  while (read_some(output.get(), patch)) {
  }
  ::waitpid(pid, nullptr, 0);
  return valid_utf8(patch);
}

json::object differing(const json::object& one, const json::object& other) {
  json::object pairs;
  for (const json::object* side : {&one, &other}) {
    for (const auto& item : *side) {
      const json::value& first = member(one, item.key());
      const json::value& second = member(other, item.key());
      if (first != second && dump_json(first) != dump_json(second)) pairs[item.key()] = json::array{first, second};
    }
  }
  return pairs;
}

void add_each(json::object& row, const std::string& prefix, const json::value& table) {
  if (!table.is_object()) return;
  for (const auto& [key, value] : table.get_object()) row[prefix + std::string(key)] = value;
}

json::object settings_of(const json::value& run) {
  json::object row;
  for (const auto& [key, value] : run.at("experiment").as_object()) {
    if (key != "name" && key != "tags" && key != "note") add_settings(row, key, value);
  }
  if (member(run, "settings").is_object()) add_settings(row, "script", member(run, "settings"));
  for (const auto& change : run.at("changes").as_array()) {
    if (text_at(change, "key") != "fit.epochs")
      row[fmt("{} from step {}", text_at(change, "key"), integer_at(change, "step"))] = change.at("value");
  }
  return row;
}

json::object packages_of(const json::value& run) {
  const json::value& provenance = member(run, "provenance");
  json::object row{{"engine", member(provenance, "engine")},
                   {"runtime", member(provenance, "runtime")},
                   {"python", member(member(provenance, "python"), "version")},
                   {"git commit", member(member(provenance, "git"), "commit")}};
  add_each(row, "", member(member(provenance, "python"), "packages"));
  add_each(row, "plugin ", member(provenance, "plugins"));
  const bool is_script = !member(provenance, "code").is_null();
  const auto* inputs = member(provenance, "inputs").if_object();
  for (const auto& [name, hash] : inputs != nullptr ? *inputs : json::object()) {
    // A script's own files are among its code.
    if (!is_script || name.starts_with("upstream ")) row[(is_script ? "" : "data ") + std::string(name)] = hash;
  }
  return row;
}

json::object results_of(const json::value& run) {
  json::object row{{"state", state_text(run)},
                   {"epochs", member(run, "epoch")},
                   {"steps", member(run, "step")},
                   {"best epoch", member(member(run, "best"), "epoch")}};
  add_each(row, "best ", member(member(run, "best"), "metrics"));
  add_each(row, "last ", member(run, "metrics"));
  return row;
}

}  // namespace

void add_settings(json::object& row, const std::string& path, const json::value& value) {
  if (const auto* table = value.if_object()) {
    for (const auto& [key, item] : *table) add_settings(row, fmt("{}.{}", path, std::string_view(key)), item);
  } else if (const auto* list = value.if_array(); list != nullptr && !list->empty() && list->front().is_object()) {
    std::set<std::string> taken;
    for (size_t index = 0; index < list->size(); ++index) {
      const json::value& item = (*list)[index];
      const std::string name = text_at(item, member(item, "name").is_string() ? "name" : "plugin");
      const bool is_named = !name.empty() && taken.insert(name).second;
      add_settings(row, fmt("{}.{}", path, is_named ? name : std::to_string(index)), item);
    }
  } else {
    row[path] = value;
  }
}

json::value code_changes(const json::value& one, const json::value& other) {
  const json::value& first = member(member(one, "provenance"), "code");
  const json::value& second = member(member(other, "provenance"), "code");
  json::array changes;
  if (member(first, "hash") == member(second, "hash")) return changes;
  if (!member(first, "archive").is_string() || !member(second, "archive").is_string()) return nullptr;
  auto before = files_in(text_at(first, "archive"));
  auto after = files_in(text_at(second, "archive"));
  std::set<std::string> names;
  for (const auto* side : {&before, &after}) {
    for (const auto& [name, content] : *side) names.insert(name);
  }
  for (const std::string& name : names) {
    const std::string change = !before.contains(name) ? "added" : !after.contains(name) ? "removed" : "changed";
    if (change != "changed" || before[name] != after[name])
      changes.push_back({{"file", name}, {"change", change}, {"patch", unified_diff(name, before[name], after[name])}});
  }
  return changes;
}

json::object differences(const json::value& one, const json::value& other) {
  return {{"runs", json::array{one.at("id"), other.at("id")}},
          {"settings", differing(settings_of(one), settings_of(other))},
          {"code", code_changes(one, other)},
          {"packages", differing(packages_of(one), packages_of(other))},
          {"results", differing(results_of(one), results_of(other))}};
}

}  // namespace engine::client
