#include "submission/upstream.hpp"

#include "project/changed_inputs.hpp"
#include "project/file_kinds.hpp"
#include "project/listing.hpp"
#include "submission/run_weights.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// All of it, or what follows "--name=".
std::string value_in(const std::string& word) {
  return word.starts_with('/') || word.starts_with("run:") ? word : word.substr(word.find('=') + 1);
}

bool is_in_a_run_folder(const std::string& path) {
  if (!path.starts_with('/') || !project::target_status_of(path)) return false;
  for (std::string above = project::parent_of(path); above != "/"; above = project::parent_of(above)) {
    if (project::is_run_folder(above)) return true;
  }
  return false;
}

std::string stamp_of(const std::string& path) {
  const auto status = project::target_status_of(path);
  if (!status || project::is_folder(status)) return fmt("changed at {:.6f}", project::last_changed_at(path));
  return fmt("{} bytes, written at {}.{:09}", status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

}  // namespace

bool names_upstream(const std::string& word) {
  return value_in(word).starts_with("run:") || is_in_a_run_folder(value_in(word));
}

json::object without_upstream(json::object experiment) {
  for_each_script_value(experiment, [](const std::string&, json::value& value) {
    if (names_upstream(text_of(value))) value = "run:";
  });
  return experiment;
}

json::value with_upstream(json::value data_shapes, json::object tree) {
  json::object files;
  if (const auto* known = member(data_shapes, "files").if_object()) {
    for (const auto& [name, hash] : *known) {
      if (!name.starts_with(upstream_prefix)) files[name] = hash;
    }
  }
  for_each_script_value(tree, [&](const std::string&, const json::value& value) {
    if (const std::string path = value_in(text_of(value)); is_in_a_run_folder(path))
      files[std::string(upstream_prefix) + path] = stamp_of(path);
  });
  if (data_shapes.is_object() && !files.empty()) data_shapes.get_object()["files"] = std::move(files);
  return data_shapes;
}

}  // namespace engine
