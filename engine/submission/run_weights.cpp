#include "submission/run_weights.hpp"

#include "os/files.hpp"
#include "os/project.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "run/scorer.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using Visitor = std::function<void(const std::string&, json::value&)>;

void visit(json::value& value, const std::string& path, const Visitor& change) {
  if (value.is_string() && path.find("init.weights") != std::string::npos) change(path, value);
  if (auto* table = value.if_object()) {
    for (auto& item : *table) visit(item.value(), child_path(path, item.key()), change);
  } else if (auto* array = value.if_array()) {
    for (size_t index = 0; index < array->size(); ++index) visit((*array)[index], fmt("{}.{}", path, index), change);
  }
}

}  // namespace

void for_each_initial_weights(json::object& tree, const Visitor& change) {
  for (auto& item : tree) visit(item.value(), item.key(), change);
}

fs::path weights_file(const RunRecord& record, const std::string& which) {
  const fs::path folder = record.dir;
  const std::string id = label(record.id);
  if (try_read_file(folder / folder::lock) != record.token)
    throw UsageError(fmt("the folder of run {}, {}, has been deleted or replaced.", id, record.dir));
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

Task<> find_initial_weights(Loop& loop, Lookup& lookup, Document& document, fs::path callers_directory) {
  std::vector<std::pair<std::string, json::value*>> references;
  for_each_initial_weights(document.tree, [&](const std::string& path, json::value& value) {
    if (text_of(value).starts_with("run:")) references.emplace_back(path, &value);
  });
  if (references.empty()) co_return;
  // Without a repository there is no telling how far above the file's folder its project reaches.
  std::vector<fs::path> places{(callers_directory / document.file).parent_path()};
  co_await loop.offload([&] {
    if (!git_root(places.front())) places.push_back(callers_directory);
  });
  for (const auto& [path, value] : references) {
    std::string name = text_of(*value).substr(4);
    const size_t colon = name.rfind(':');
    const std::string which = colon == std::string::npos ? "" : name.substr(colon + 1);
    name = name.substr(0, colon);
    try {
      if (name.empty() || (!which.empty() && which != "best" && which != "last"))
        throw UsageError(fmt("expected run:RUN:best or run:RUN:last, found '{}'.", text_of(*value)));
      const auto runs = co_await lookup.trained_runs(name, places);
      *value = weights_file(runs.front()->record, which).string();
    } catch (const std::runtime_error& error) {
      throw UsageError(document.complaint(path, error.what()));
    }
  }
}

}  // namespace engine
