#include "cli/submission/plugin_test.hpp"
#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "experiment/engine_keys.hpp"
#include "experiment/key_checker.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

void add_rows(std::vector<Row>& rows, const std::vector<Key>& keys, const std::string& indent) {
  for (const Key& key : keys) {
    const bool is_list = key.type == KeyType::array && !key.children.empty();
    const Key& shape = is_list ? key.children.front() : key;
    const std::string notes = std::string(key.required ? "required" : key.default_value) + (key.live ? " (live)" : "");
    rows.push_back({indent + key.name, key.type == KeyType::table ? "" : expectation(key), notes, key.help});
    if (shape.type == KeyType::table) add_rows(rows, shape.children, indent + "  ");
    if (shape.type != KeyType::variant) continue;
    for (const Key& type : shape.children) {
      rows.push_back({fmt("{}  type = \"{}\"", indent, type.name), "", "", type.help});
      add_rows(rows, type.children, indent + "    ");
    }
  }
}

void show_plugin(const json::value& found) {
  const auto plugin = decoded<PluginDescription>(found);
  print_line(fmt("{} ({}): {}\n{}{}\n", plugin.name, text_at(found, "kind"), plugin.summary, text_at(found, "file"),
                 plugin.runtime.empty() ? "" : ", on " + plugin.runtime));
  std::vector<Row> rows;
  add_rows(rows, plugin.kind == PluginKind::model ? experiment_keys(plugin) : plugin.keys, "");
  if (!rows.empty()) print_table({"KEY", "TAKES", "DEFAULT", ""}, rows);
}

int plugins(const Arguments& arguments) {
  std::string name = arguments.one("NAME");
  if (name.find('/') != std::string::npos || name.ends_with(".so")) name = absolute_path(name, fs::current_path());
  if (arguments.has("--test")) return test_plugin(name, arguments);
  const json::value found = Client().call("plugins", {{"name", name}, {"caller", this_caller()}});
  if (arguments.wants_json()) {
    print_json(found);
  } else if (!name.empty()) {
    show_plugin(found);
  } else {
    std::vector<Row> rows;
    for (const char* kind : {"model", "callback", ""}) {
      for (const auto& plugin : found.as_array()) {
        if (text_at(plugin, "kind") == kind)
          rows.push_back({text_at(plugin, "name"), kind, text_at(plugin, "summary") + text_at(plugin, "error")});
      }
    }
    print_table({"NAME", "KIND", "SUMMARY"}, rows);
  }
  return success;
}

}  // namespace

Verb plugins_verb() {
  return {"plugins",
          "List the plugins, or the keys that one takes",
          {{"NAME", "A plugin's name, or the path of a .so", Option::one},
           {"--test", "Check the plugin against the ABI's rules, exact resume included"},
           {"--with", "For --test: an experiment that uses it, if its defaults will not do", Option::one, "FILE"}},
          plugins};
}

}  // namespace engine::cli
