#include "experiment/monitors.hpp"

#include "run/error.hpp"
#include "run/scorer.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::string stated_mode(const json::value& table) {
  const std::string mode = text_of(member(table, "mode"));
  return mode == "min" || mode == "max" ? mode : "";
}

/// What the file says of a metric in one place holds wherever else it is watched.
std::string mode_for(const Watcher& watcher, const std::vector<Watcher>& all, const Document& document,
                     const Directions& declared) {
  if (!watcher.mode.empty()) return watcher.mode;
  const auto other = std::ranges::find_if(
      all, [&](const Watcher& one) { return one.monitor == watcher.monitor && !one.mode.empty(); });
  const auto known = mode_of(watcher.monitor, declared);
  // A callback may go against the name on purpose, to keep the worst epoch, say.
  if (other != all.end() && (!known || !other->path.starts_with("callbacks."))) return other->mode;
  if (known) return *known;
  throw UsageError(document.complaint(
      watcher.path + ".monitor",
      fmt(R"(the name '{}' does not say whether higher or lower is better. Add mode = "max" or mode = "min" beside it.)",
          watcher.monitor)));
}

}  // namespace

std::vector<Watcher> watchers_of(const json::object& tree, const Document& document) {
  std::vector<Watcher> watchers;
  const auto add = [&](const std::string& path, const json::value& table) {
    if (member(table, "monitor").is_string() && member(table, "enabled") != json::value(false))
      watchers.push_back({path, text_of(member(table, "monitor")), stated_mode(table)});
  };
  add("sweep", member(document.tree, "sweep"));
  if (value_at(document.tree, "fit.monitor").is_string()) add("fit", member(document.tree, "fit"));
  const json::array& callbacks = member(tree, "callbacks").as_array();
  for (size_t index = 0; index < callbacks.size(); ++index) add(fmt("callbacks.{}", index), callbacks[index]);
  return watchers;
}

void settle_monitors(json::object& tree, const Document& document, const Directions& declared) {
  json::object& fit = tree.at("fit").as_object();
  std::vector<Watcher> watchers = watchers_of(tree, document);
  // A mode with no monitor beside it is for whichever metric picks the best epoch.
  std::string mode = stated_mode(member(document.tree, "sweep"));
  if (mode.empty() && !watchers.empty()) mode = watchers.front().mode;
  if (mode.empty() && !fit.contains("monitor")) mode = stated_mode(fit);
  if (watchers.empty()) {
    if (!mode.empty()) fit["mode"] = mode;
    return;
  }
  const auto write = [&](json::object& table, const std::string& monitor, const std::string& chosen) {
    table["mode"] = mode_of(monitor, {}) == chosen && mode_of(monitor, declared) == chosen ? "auto" : chosen;
  };
  const Watcher first = watchers.front();
  if (!mode.empty()) watchers.insert(watchers.begin(), {"fit", first.monitor, mode});
  fit["monitor"] = first.monitor;
  if (mode.empty()) {
    write(fit, first.monitor, mode_for(first, watchers, document, declared));
  } else {
    fit["mode"] = mode;
  }
  for (const Watcher& watcher : watchers) {
    if (!watcher.path.starts_with("callbacks.")) continue;
    json::object& options = tree.at("callbacks").at(std::stoul(split(watcher.path, '.').back())).as_object();
    if (member(options, "mode") == "auto")
      write(options, watcher.monitor, mode_for(watcher, watchers, document, declared));
  }
}

void refuse_test_monitors(const json::object& tree, const Document& document) {
  for (const Watcher& watcher : watchers_of(tree, document)) {
    if (!watcher.monitor.starts_with("test_")) continue;
    throw UsageError(document.complaint(
        watcher.path + ".monitor",
        fmt("test_ metrics come from `engine evaluate`, after training, and cannot be monitored. Use val_{}.",
            watcher.monitor.substr(5))));
  }
}

}  // namespace engine
