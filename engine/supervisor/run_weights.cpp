#include "supervisor/run_weights.hpp"

#include "os/files.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "supervisor/requests.hpp"
#include "supervisor/supervisor.hpp"
#include "supervisor/targets.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using References = std::vector<std::pair<std::string, json::value*>>;

void gather(json::value& value, const std::string& path, References& found) {
  if (text_of(value).starts_with("run:") && path.find("init.weights") != std::string::npos)
    found.emplace_back(path, &value);
  if (auto* table = value.if_object()) {
    for (auto& item : *table) gather(item.value(), child_path(path, item.key()), found);
  } else if (auto* array = value.if_array()) {
    for (size_t index = 0; index < array->size(); ++index) gather((*array)[index], fmt("{}.{}", path, index), found);
  }
}

}  // namespace

Task<std::vector<RunPtr>> trained_runs(Supervisor& supervisor, std::string name) {
  const std::vector<std::string> names{name};
  Targets targets = co_await find_targets(supervisor, names, Naming::newest);
  if (!targets.sweeps.empty()) {
    Request asking{supervisor, nullptr, {{"targets", encode(names)}}};
    const json::value winner = co_await best(asking);
    for (const RunId id : decoded<std::vector<RunId>>(winner.at("runs"))) {
      const RunPtr run = co_await supervisor.runs.load(id);
      if (run) targets.runs.push_back(run);
    }
  }
  if (targets.runs.empty()) throw std::runtime_error(fmt("'{}' has just been removed.", name));
  if (const RunRecord& record = targets.runs.front()->record; record.kind != "fit")
    throw UsageError(fmt("run {} is of the kind '{}'. Name a run that trained.", label(record.id), record.kind));
  co_return targets.runs;
}

fs::path weights_file(const RunRecord& record, const std::string& which) {
  const fs::path folder = record.dir;
  const std::string id = label(record.id);
  if (try_read_file(folder / folder::lock) != record.token)
    throw UsageError(fmt("the folder of run {}, {}, has been deleted or replaced.", id, record.dir));
  if (which != "last" && fs::exists(folder / folder::best)) return folder / folder::best;
  if (which != "best" && fs::exists(folder / folder::weights)) return folder / folder::weights;
  throw UsageError(
      fmt("run {} is {}, and has no {}weights. The best are saved when an epoch ends, and the last when "
          "the run completes, stops or pauses.",
          id, label(record.state), which.empty() ? "" : which + " "));
}

Task<> find_initial_weights(Supervisor& supervisor, Document& document) {
  References references;
  for (auto& item : document.tree) gather(item.value(), item.key(), references);
  for (const auto& [path, value] : references) {
    std::string name = text_of(*value).substr(4);
    const size_t colon = name.rfind(':');
    const std::string which = colon == std::string::npos ? "" : name.substr(colon + 1);
    name = name.substr(0, colon);
    try {
      if (name.empty() || (!which.empty() && which != "best" && which != "last"))
        throw UsageError(fmt("expected run:RUN:best or run:RUN:last, found '{}'.", text_of(*value)));
      const auto runs = co_await trained_runs(supervisor, name);
      *value = weights_file(runs.front()->record, which).string();
    } catch (const std::runtime_error& error) {
      throw UsageError(document.complaint(path, error.what()));
    }
  }
}

}  // namespace engine
