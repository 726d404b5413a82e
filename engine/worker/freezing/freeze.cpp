#include "worker/freezing/freeze.hpp"

#include <chrono>
#include <unordered_map>

#include "os/files.hpp"
#include "os/process.hpp"
#include "project/archive.hpp"
#include "project/changed_inputs.hpp"
#include "project/file_kinds.hpp"
#include "project/listing.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"
#include "worker/freezing/survey.hpp"

namespace engine::project {
namespace {

struct Contents {
  std::vector<Copy> copies;
  std::vector<std::string> bytes;
};

std::string common_folder(const std::vector<std::string>& roots) {
  std::string base = roots.front();
  while (!std::ranges::all_of(roots, [&](const std::string& root) { return is_within(root, base); }))
    base = parent_of(base);
  return base;
}

Contents read_all(const Survey& found) {
  Contents contents;
  for (const std::string& folder : found.folders) contents.copies.push_back({folder, S_IFDIR | 0777U});
  contents.bytes.resize(contents.copies.size());
  for (const std::string& path : found.files) {
    const auto status = status_of(path);
    if (!status) continue;
    std::error_code gone;
    // A link is made relative, so that it leads to the run's own copy.
    const auto bytes = S_ISLNK(status->st_mode)
                           ? std::optional(fs::canonical(path, gone).lexically_relative(parent_of(path)).string())
                           : try_read_file(path);
    if (!bytes || gone) continue;
    // A second early, so that a copy that is written to at once shows it on any file system.
    contents.copies.push_back({path, status->st_mode & (S_IFMT | 0777U), std::ssize(*bytes), status->st_mtime - 1});
    contents.bytes.push_back(*bytes);
  }
  return contents;
}

void add_stamps(const json::value& value, const std::string& directory, std::string& stamps) {
  if (const auto* table = value.if_object()) {
    for (const auto& item : *table) add_stamps(item.value(), directory, stamps);
  } else if (const auto* list = value.if_array()) {
    for (const auto& item : *list) add_stamps(item, directory, stamps);
  } else if (const auto status = target_status_of(fs::path(directory) / text_of(value));
             status && S_ISREG(status->st_mode)) {
    stamps += fmt("{} {} {}.{}\n", text_of(value), status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
  }
}

std::string data_stamp_of(const json::value& experiment) {
  const json::value& model = member(experiment, "model");
  std::string stamps;
  for (const json::value* part : {&member(model, "args"), &member(model, "env"), &member(experiment, "data")})
    add_stamps(*part, text_of(member(model, "cwd")), stamps);
  return sha256(stamps);
}

/// Of what will be linked, and has its name in the code. A name around the project counts after a "../".
std::string stamps_of_data_named_in(const Contents& contents, const Survey& found, const ProjectPaths& paths) {
  std::unordered_map<std::string, std::vector<std::string>> linked;
  const auto add_entries = [&](const std::string& folder, const std::string& prefix) {
    list_folder(folder, [&](std::string_view name, EntryType) {
      const std::string path = child_of(folder, name);
      if (!found.files.contains(path) && !found.folders.contains(path) && !is_scratch(name) &&
          !is_log_or_document(name))
        linked[prefix + std::string(name)].push_back(path);
      return true;
    });
  };
  for (const std::string& folder : found.folders) add_entries(folder, "");
  add_entries(parent_of(found.roots.front()), "../");

  std::set<std::string> named;
  const auto is_in_a_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-' || letter > 127;
  };
  for (const std::string& text : contents.bytes) {
    for (auto end = text.begin(); end != text.end();) {
      auto start = std::find_if(end, text.end(), is_in_a_name);
      end = std::find_if_not(start, text.end(), is_in_a_name);
      if (std::string_view(text.begin(), start).ends_with("../")) {
        if (const auto entry = linked.extract(std::string(start - 3, end)))
          named.insert(entry.mapped().begin(), entry.mapped().end());
      }
      if (const auto entry = linked.extract(std::string(start, end)))
        named.insert(entry.mapped().begin(), entry.mapped().end());
    }
  }
  std::string stamps;
  for (const std::string& path : named) {
    if (std::error_code ignored; !fs::equivalent(path, paths.runs, ignored) && !is_always_shared(path))
      stamps += fmt("{} {}\n", path, last_changed_at(path));
  }
  return stamps;
}

std::string keep_client(const fs::path& store) {
  const fs::path installed = program_directory().parent_path() / "lib" / "engine" / "python";
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(installed)) {
    if (entry.path().extension() == ".py") files[entry.path().lexically_relative(installed)] = read_file(entry.path());
  }
  std::string all;
  for (const auto& [name, bytes] : files) all.append(name).append(bytes);
  const fs::path kept = store / fmt("python-{}-{}", home_tag(current_environment()), sha256(all).substr(0, 16));
  for (const auto& [name, bytes] : files) {
    make_directories((kept / name).parent_path());
    if (!fs::exists(kept / name)) write_atomically(kept / name, bytes);
  }
  return kept;
}

Survey survey_unless_excused(const ProjectPaths& paths, bool is_in_place) {
  try {
    return survey(paths);
  } catch (const UsageError&) {
    if (!is_in_place) throw;
    return {};
  }
}

}  // namespace

FrozenCode freeze(const ProjectPaths& paths, const json::value& experiment, bool keeps) {
  const bool is_in_place = member(member(experiment, "model"), "in_place") == json::value(true);
  const double now = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  FrozenCode code{.paths = paths, .data_stamp = data_stamp_of(experiment), .frozen_at = now, .linked_at = now};
  const fs::path store = fs::path(paths.runs) / code_store;
  if (keeps) {
    make_directories(store);
    std::error_code not_ours;
    fs::permissions(store, fs::perms::owner_all, not_ours);
    code.client = keep_client(store);
  }
  const Survey found = survey_unless_excused(paths, is_in_place);
  if (found.roots.empty()) return code;
  code.roots = found.roots;
  code.base = common_folder(found.roots);

  const Contents contents = read_all(found);
  std::string all;
  std::string of_code;
  for (size_t index = 0; index < contents.copies.size(); ++index) {
    const Copy& copy = contents.copies[index];
    const std::string line =
        fmt("{} {:o} {}\n", copy.path.substr(code.base.size()), copy.mode & ~077U, sha256(contents.bytes[index]));
    all += line;
    if (S_ISDIR(copy.mode)) continue;
    ++code.files;
    if (!is_experiment(copy.path, contents.bytes[index])) of_code += line;
  }
  code.hash = sha256(of_code);
  code.data_stamp = sha256(code.data_stamp + stamps_of_data_named_in(contents, found, paths));
  code.sets_python_path = std::ranges::any_of(
      contents.bytes, [](const std::string& text) { return text.find("PYTHONPATH") != std::string::npos; });
  if (!keeps || is_in_place) return code;
  code.archive = store / fmt("{}-{}.zip", home_tag(current_environment()), sha256(code.base + all).substr(0, 32));
  if (!fs::exists(code.archive)) write_archive(code.archive, code.base, contents.copies, contents.bytes);
  return code;
}

}  // namespace engine::project
