#include "submission/run_weights.hpp"

#include "experiment/toml_reader.hpp"
#include "os/files.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "run/scorer.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using Visitor = std::function<void(const std::string&, json::value&)>;

void visit(json::value& value, const std::string& path, const Visitor& change) {
  if (value.is_string()) change(path, value);
  if (auto* table = value.if_object()) {
    for (auto& item : *table) visit(item.value(), child_path(path, item.key()), change);
  } else if (auto* array = value.if_array()) {
    for (size_t index = 0; index < array->size(); ++index) visit((*array)[index], fmt("{}.{}", path, index), change);
  }
}

void require_outputs(const RunRecord& record) {
  const std::string id = label(record.id);
  if (!owns_folder(record))
    throw UsageError(fmt("the folder of run {}, {}, has been deleted or replaced.", id, record.dir));
  if (record.is_cleaned)
    throw UsageError(
        fmt("run {0} has been cleaned, so its weights and outputs are gone. `engine rerun {0}` makes them again.", id));
}

bool is_initial_weights(const std::string& path) { return path.find("init.weights") != std::string::npos; }

bool goes_to_a_script(const std::string& path) {
  return !path.ends_with("command.0") &&
         std::ranges::any_of(std::array{"model.command", "model.args.", "model.env.", "model.config."},
                             [&](const char* key) { return path.find(key) != std::string::npos; });
}

bool is_a_part(const std::string& part) {
  return part == "best" || part == "last" || (part + "/").starts_with("work/");
}

}  // namespace

void for_each_initial_weights(json::object& tree, const Visitor& change) {
  const Visitor change_weights = [&](const std::string& path, json::value& value) {
    if (is_initial_weights(path)) change(path, value);
  };
  for (auto& item : tree) visit(item.value(), item.key(), change_weights);
}

void for_each_script_value(json::object& tree, const Visitor& change) {
  const Visitor change_given = [&](const std::string& path, json::value& value) {
    if (goes_to_a_script(path)) change(path, value);
  };
  for (auto& item : tree) visit(item.value(), item.key(), change_given);
}

fs::path weights_file(const RunRecord& record, const std::string& which) {
  const fs::path folder = record.dir;
  const std::string id = label(record.id);
  require_outputs(record);
  if (which != "last" && record.former_best && record.best) {
    if (record.best->step == record.step && record.weights_epoch == record.best->epoch)
      return weights_file(record, "last");
    throw UsageError(fmt(
        "run {} has its {} {} at epoch {}, whose weights were not kept, since it was ranked otherwise as it trained. "
        "Take its last weights, or run {} again.",
        id, superlative(record.mode), record.monitor, record.best->epoch, (folder / folder::experiment).string()));
  }
  if (which != "last" && fs::exists(folder / folder::best)) return folder / folder::best;
  if (which != "best" && fs::exists(folder / folder::weights)) return folder / folder::weights;
  throw UsageError(
      fmt("run {} is {}, and has no {}weights. The best are saved when an epoch ends, and the last when "
          "the run completes, stops or pauses.",
          id, label(record.state), which.empty() ? "" : which + " "));
}

fs::path file_of(const RunRecord& record, const std::string& part) {
  if (!part.starts_with(folder::work)) return weights_file(record, part);
  require_outputs(record);
  if (record.workdir.empty()) throw UsageError(fmt("run {} is no script, so it has no work folder.", label(record.id)));
  fs::path path = record.workdir + part.substr(std::string_view(folder::work).size());
  if (!fs::exists(path)) throw UsageError(fmt("run {} has not written that: {}", label(record.id), no_such_path(path)));
  return path;
}

std::vector<RunReference> references_in(Document& document) {
  constexpr std::string_view marker = "run:";
  std::vector<RunReference> found;
  const Visitor look = [&](const std::string& path, json::value& value) {
    const std::string text = text_of(value);
    const bool is_weights = is_initial_weights(path);
    const size_t start = is_weights || text.starts_with(marker) ? 0 : text.find('=') + 1;
    if (!text.substr(start).starts_with(marker) || (!is_weights && !goes_to_a_script(path))) return;
    const std::string rest = text.substr(start + marker.size());
    const size_t colon = std::min(rest.find(":work/"), rest.rfind(':'));
    RunReference reference{path, &value, text.substr(0, start), rest.substr(0, colon),
                           colon == std::string::npos ? "" : rest.substr(colon + 1)};
    reference.is_well_formed =
        !reference.run.empty() && (is_a_part(reference.part) || (is_weights && reference.part.empty()));
    if (is_weights && !reference.is_well_formed)
      throw UsageError(document.complaint(path, fmt("expected run:RUN:best or run:RUN:last, found '{}'.", text)));
    if (reference.is_well_formed || (!reference.run.empty() && !reference.part.empty()))
      found.push_back(std::move(reference));
  };
  for (auto& item : document.tree) visit(item.value(), item.key(), look);
  return found;
}

}  // namespace engine
