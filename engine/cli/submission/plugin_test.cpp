#include "cli/submission/plugin_test.hpp"

#include "cli/submission/experiments.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "experiment/experiment.hpp"
#include "experiment/toml_reader.hpp"
#include "os/files.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

constexpr int epochs = 4;
constexpr int steps_per_epoch = 5;
// In the middle of an epoch, and after one has ended.
constexpr int interruption = 12;

/// The first key whose default is not TOML, or "".
std::string bad_default_in(const std::vector<Key>& keys) {
  for (const Key& key : keys) {
    if (!key.default_value.empty() && !parse_toml_value(key.default_value))
      return fmt("{} = {}", key.name, key.default_value);
    if (std::string inner = bad_default_in(key.children); !inner.empty()) return inner;
  }
  return "";
}

Document default_experiment(const std::string& reference, const PluginDescription& plugin) {
  Document document{.file = "its defaults (--with FILE gives others)"};
  if (plugin.kind == PluginKind::model) {
    document.tree["model"] = {{"plugin", reference}};
    if (plugin.abilities.uses_data) document.tree["data"] = {{"source", "fashion-mnist"}, {"validation_split", 0.01}};
    return document;
  }
  const json::value curves = parse_json(R"({"loss": [0.9, 0.7, 0.6, 0.5], "accuracy": [0.5, 0.6, 0.7, 0.8],
                                            "val_loss": [0.8, 0.6, 0.7, 0.9], "val_accuracy": [0.5, 0.7, 0.6, 0.5]})");
  document.tree["model"] = {{"plugin", "replay"}, {"metrics", curves}};
  document.tree["callbacks"].emplace_array().push_back(json::object{{"plugin", reference}});
  return document;
}

class Trial {
 public:
  Trial(Client& client, Document document) : client_(client), document_(std::move(document)) {
    document_.tree.erase("sweep");
    add_default_callbacks(document_);
    const Origin origin{"engine plugins --test", "/", ""};
    document_.assign("name", "plugin-test", origin);
    document_.assign("fit.epochs", epochs, origin);
    document_.assign("fit.steps_per_epoch", steps_per_epoch, origin);
  }

  /// Runs it to its end, and gives what it left that should not depend on the clock. Then removes the run.
  json::object results(bool interrupted) {
    Document document = document_;
    if (auto* callbacks = document.tree["callbacks"].if_array(); callbacks != nullptr && interrupted) {
      callbacks->push_back({{"plugin", "stop_at_step"}, {"step", interruption}});
    }
    const json::value submitted =
        client_.call("submit", {{"experiments", json::array{encode(document)}}, {"caller", this_caller()}});
    const json::object target{{"targets", json::array{dump_json(submitted.at("runs").at(0))}},
                              {"caller", this_caller()}};
    json::value run = client_.call("wait", target).at("runs").at(0);
    if (text_at(run, "reason") == "stop_at_step") {
      was_resumed = true;
      client_.call("resume", target);
      run = client_.call("wait", target).at("runs").at(0);
    }
    if (text_at(run, "state") == "failed") throw std::runtime_error(run_sentence(run));
    json::value history = client_.call("metrics", target);
    for (auto& epoch : history.as_array()) epoch.as_object().erase("seconds");
    json::object left{{"the way it ends", state_text(run)},
                      {"its metrics", history},
                      {"its weights", try_read_file(fs::path(text_at(run, "dir")) / folder::weights).value_or("")}};
    client_.call("rm", target);
    return left;
  }

  bool was_resumed = false;

 private:
  Client& client_;
  Document document_;
};

std::string differences(const json::object& a, const json::object& b, const char* advice) {
  std::vector<std::string> parts;
  for (const auto& [part, value] : a) {
    if (value != member(b, part)) parts.emplace_back(part);
  }
  return parts.empty() ? "" : fmt("There is a difference in {}. {}", join(parts, " and "), advice);
}

}  // namespace

int test_plugin(const std::string& reference, const Arguments& arguments) {
  if (reference.empty()) throw UsageError("name the plugin to test: `engine plugins --test build/mine.so`.");
  Client client;
  client.on_event = show_check_notice;
  const auto plugin =
      decoded<PluginDescription>(client.call("plugins", {{"name", reference}, {"caller", this_caller()}}));
  json::array findings;
  const auto find = [&](const char* rule, const std::string& message, const char* otherwise = "failed") {
    const char* result = message.empty() ? "passed" : otherwise;
    findings.push_back({{"rule", rule}, {"result", result}, {"message", message}});
    if (!arguments.wants_json()) print_line(fmt("{:<8}{}{}{}", result, rule, message.empty() ? "" : ". ", message));
  };
  find("It loads, and has the hooks that are required", "");
  find("Loading it starts no thread",
       plugin.starts_threads ? "Start threads in create, which comes after the fork." : "");
  const std::string bad_default = bad_default_in(plugin.keys);
  find("Its defaults are TOML", bad_default.empty() ? "" : bad_default + " is not. A string needs quotes of its own.");

  const Document document =
      arguments.has("--with") ? read_experiment(arguments.one("--with")) : default_experiment(reference, plugin);
  Trial trial(client, document);
  const char* rule = "It runs to the end";
  try {
    const json::object first = trial.results(false);
    find(rule, "");
    rule = "The same seed gives the same result";
    find(rule, differences(first, trial.results(false), "Draw all that is random from run().seed and run().step."));
    rule = "A resume is exact";
    if (plugin.kind == PluginKind::model && !plugin.abilities.saves) {
      find(rule, "It does not say that it can save.", "skipped");
    } else if (const json::object resumed = trial.results(true); trial.was_resumed) {
      find(rule, differences(first, resumed, "Save and load all that a step or a hook changes."));
    } else {
      find(rule, fmt("It ended before step {}, where it was to be stopped.", interruption), "skipped");
    }
  } catch (const UsageError&) {
    throw;
  } catch (const std::runtime_error& error) {
    find(rule, error.what());
  }
  if (arguments.wants_json()) print_json(findings);
  return std::ranges::any_of(findings,
                             [](const json::value& finding) { return text_at(finding, "result") == "failed"; })
             ? failure
             : success;
}

}  // namespace engine::cli
