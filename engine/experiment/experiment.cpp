#include "experiment/experiment.hpp"

#include <set>

#include "experiment/engine_keys.hpp"
#include "experiment/key_checker.hpp"
#include "experiment/monitors.hpp"
#include "run/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

/// A key that is missing is often there under another spelling.
[[noreturn]] void refuse_missing(const Document& document, const json::value& table, const std::string& path,
                                 const std::string& wanted, const std::string& message) {
  for (const auto& [key, value] : table.is_object() ? table.get_object() : json::object()) {
    const std::string advice = suggest(key, {wanted});
    if (key != wanted && advice.find('?') != std::string::npos) {
      throw UsageError(document.complaint(child_path(path, key), "there is no such key." + advice));
    }
  }
  throw UsageError(document.complaint(child_path(path, wanted), message));
}

PluginUse use_at(const Document& document, const json::value& table, const std::string& path, PluginKind kind) {
  std::string reference = text_of(member(table, "plugin"));
  if (reference.empty())
    refuse_missing(document, table, path, "plugin", "this key is needed: a plugin's name, or the path of a .so file.");
  const std::string key_path = path + ".plugin";
  if (reference.find('/') != std::string::npos || reference.ends_with(".so")) {
    reference = absolute_path(reference, document.origin_of(key_path).directory);
  }
  return {key_path, reference, kind};
}

json::array resolve_callbacks(KeyChecker& checker, const Document& document, const std::vector<PluginUse>& uses,
                              const Descriptions& plugins) {
  json::array callbacks;
  std::set<std::string> names;
  for (size_t index = 0; index + 1 < uses.size(); ++index) {
    const std::string path = fmt("callbacks.{}", index);
    const std::string& reference = uses[index + 1].reference;
    json::object given = value_at(document.tree, path).as_object();
    given["plugin"] = reference;
    if (!given.contains("name")) {
      const std::string plain = element_name(given);
      given["name"] = names.contains(plain) ? fmt("{}_{}", plain, index) : plain;
    }
    const std::string name = text_of(given["name"]);
    if (reference == "control" || name == "control")
      checker.complain(path, "'control' is first in every chain already. Remove this one.");
    if (!names.insert(name).second)
      checker.complain(path + ".name", fmt("'{}' is the name of an earlier callback too.", name));
    if (name.find('/') != std::string::npos) checker.complain(path + ".name", "a callback's name cannot hold a slash.");
    callbacks.push_back(
        checker.check(given, {.type = KeyType::table, .children = callback_keys(plugins.at(reference))}, path, true));
  }
  return callbacks;
}

void check_device_count(const json::object& tree, const Document& document, const PluginDescription& model) {
  const Resources resources = resources_of(tree);
  const json::value& gpus = value_at(tree, "resources.gpus");
  const auto refuse = [&](const std::string& problem) {
    throw UsageError(document.complaint(gpus.is_null() ? "resources.replicas" : "resources.gpus", problem));
  };
  if (resources.replicas > 1 && !model.abilities.replicates)
    refuse(fmt("the model '{}' trains on one device. Set it to 1.", model.name));
  if (gpus.is_null()) return;
  if (const json::value& replicas = value_at(tree, "resources.replicas"); replicas != 1 && replicas != gpus)
    refuse("resources.replicas gives another number. Keep one of the two.");
  for (const std::string& device : resources.device) {
    if (device.starts_with(gpus == 0 ? "cuda" : "cpu"))
      refuse(fmt("resources.device is '{}'. Change one of the two; gpus = 0 is for none.", device));
  }
}

/// Checking makes every declared table, and these say nothing when they are empty.
void drop_empty_tables(json::object& tree) {
  for (const char* table : {"init", "slurm"}) {
    if (member(tree, table) == json::object()) tree.stable_erase(table);
  }
  if (value_at(tree, "data.augment") == json::object()) tree.at("data").as_object().stable_erase("augment");
}

}  // namespace

void add_default_callbacks(Document& document) {
  json::value& callbacks = document.tree["callbacks"];
  if (callbacks.is_null()) callbacks.emplace_array();
  if (!callbacks.is_array()) return;
  const auto is_guard = [](const json::value& callback) {
    return text_of(member(callback, "plugin")) == "terminate_on_nan";
  };
  // At the end, so that the file's own keep their indices. The worker moves it to the front.
  if (std::ranges::none_of(callbacks.get_array(), is_guard))
    callbacks.get_array().push_back(json::object{{"plugin", "terminate_on_nan"}});
}

std::vector<PluginUse> plugin_uses(const Document& document) {
  const json::value& model = member(document.tree, "model");
  if (!model.is_object())
    refuse_missing(document, document.tree, "", "model", "an experiment needs a [model] table that names its plugin.");
  std::vector<PluginUse> uses{use_at(document, model, "model", PluginKind::model)};
  const json::value& callbacks = member(document.tree, "callbacks");
  if (callbacks.is_null()) return uses;
  if (!callbacks.is_array())
    throw UsageError(
        document.complaint("callbacks", "expected a list: write [[callbacks]], with two brackets, above each one."));
  for (const auto& callback : callbacks.get_array()) {
    const std::string path = fmt("callbacks.{}", uses.size() - 1);
    if (!callback.is_object())
      throw UsageError(document.complaint(path, R"(expected a table, such as { plugin = "early_stopping" }.)"));
    uses.push_back(use_at(document, callback, path, PluginKind::callback));
  }
  return uses;
}

Directions declared_directions(const Descriptions& plugins) {
  Directions declared;
  for (const auto& [reference, plugin] : plugins) declared.insert(plugin.directions.begin(), plugin.directions.end());
  return declared;
}

Experiment resolve(const Document& document, const Descriptions& plugins) {
  const auto uses = plugin_uses(document);
  const PluginDescription& model = plugins.at(uses.front().reference);
  Key root{.type = KeyType::table, .children = experiment_keys(model)};
  for (const char* elsewhere : {"callbacks", "sweep", "extends", "after"})
    root.children.push_back({.name = elsewhere, .memory_neutral = true});

  KeyChecker checker(document);
  json::object tree = checker.check(document.tree, root, "").as_object();
  const auto live_keys = checker.live_keys();
  tree["callbacks"] = resolve_callbacks(checker, document, uses, plugins);
  if (tree.contains("extends")) checker.complain("extends", "it can only be given in a file.");
  if (!value_at(tree, "init.skip").is_null() && value_at(tree, "init.weights").is_null())
    checker.complain("init.weights", "this key is needed, for init.skip to leave some of them out.");
  if (tree.contains("after")) checker.complain("after", "it can only be given when a whole experiment is submitted.");
  checker.throw_problems();
  if (model.abilities.uses_data) refuse_test_monitors(tree, document);
  drop_empty_tables(tree);

  check_device_count(tree, document, model);
  tree.erase("sweep");
  tree.at("model").as_object()["plugin"] = uses.front().reference;
  settle_monitors(tree, document, declared_directions(plugins));
  return {std::move(tree), live_keys, checker.memory_settings(), checker.untyped_keys()};
}

Resources resources_of(const json::object& experiment) {
  const json::value& table = member(experiment, "resources");
  const auto size = [&](const char* key) -> std::optional<Bytes> {
    if (member(table, key).is_null()) return std::nullopt;
    return Bytes(static_cast<uint64_t>(quantity_of(member(table, key))));
  };
  const json::value& device = member(table, "device");
  auto devices = device.is_array() ? decoded<std::vector<std::string>>(device) : std::vector{text_of(device)};
  const auto gpus = decoded<std::optional<int>>(member(table, "gpus"));
  if (gpus) std::ranges::replace(devices, "auto", gpus == 0 ? "cpu" : "cuda");
  return {.device = std::move(devices),
          .replicas = gpus ? std::max(*gpus, 1) : decoded<int>(member(table, "replicas")),
          .threads = decoded<int>(member(table, "threads")),
          .priority = decoded<int>(member(table, "priority")),
          .retries = decoded<int>(member(table, "retries")),
          .exclusive = decoded<bool>(member(table, "exclusive")),
          .memory = size("memory"),
          .host_memory = size("host_memory"),
          .launcher = text_of(member(table, "launcher")),
          .preemptible = decoded<std::optional<bool>>(member(table, "preemptible"))};
}

}  // namespace engine
