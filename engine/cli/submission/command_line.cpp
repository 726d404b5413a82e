#include "cli/submission/command_line.hpp"

#include "experiment/toml_reader.hpp"
#include "os/files.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

/// The file, or the module after -m, or else the program.
std::string script_in(const std::vector<std::string>& command) {
  for (size_t index = 0; index < command.size(); ++index) {
    if (command[index].ends_with(".py") || command[index].ends_with(".sh")) return command[index];
    const bool is_module = index > 0 && command[index - 1] == "-m" && command[0].find("python") != std::string::npos;
    if (is_module && !command[index].starts_with("torch.distributed."))
      return replace_all(command[index], ".", "/") + ".py";
  }
  return command.front();
}

bool uses_hydra(const std::string& script) {
  return script.ends_with(".py") && try_read_file(script).value_or("").find("@hydra.main") != std::string::npos;
}

Origin origin_of(const std::string& option, const std::string& typed) {
  return {fmt("{} {}", option, typed), fs::current_path(), ""};
}

json::value value_of(std::string_view typed) {
  const std::string text(trim(typed));
  // As people write 0.5 and 0.001, and TOML does not.
  const std::string with_zero = text.starts_with('.') ? "0" + text : replace_all(text, "-.", "-0.");
  const auto number = parse_toml_value(replace_all(with_zero, ".e", ".0e"));
  return number && number->is_number() ? *number : parse_toml_value(text).value_or(json::value(text));
}

std::optional<json::object> range_in(const std::string& typed, const std::string& text) {
  const auto parts = split(text, ':');
  if (parts.size() < 2 || text.find(',') != std::string::npos || !value_of(parts[0]).is_number()) return std::nullopt;
  const bool is_log = parts.size() == 3 && parts[2] == "log";
  if (!value_of(parts[1]).is_number() || (parts.size() > 2 && !is_log))
    throw UsageError(fmt("--sweep {}: a range is MIN:MAX, or MIN:MAX:log.", typed));
  json::object range{{"min", value_of(parts[0])}, {"max", value_of(parts[1])}};
  if (is_log) range["log"] = true;
  return range;
}

json::value list_in(const std::string& typed, const std::string& text) {
  // Lists and quoted text may hold commas themselves.
  if (text.find_first_of("[\"'") != std::string::npos) {
    if (const auto list = parse_toml_value("[" + text + "]"))
      return list->at(0).is_array() && list->as_array().size() == 1 ? list->at(0) : *list;
  }
  json::array values;
  for (const std::string& item : split(text, ',')) {
    if (trim(item).empty()) throw UsageError(fmt("--sweep {}: one of its values is empty.", typed));
    values.push_back(value_of(item));
  }
  return values;
}

void add_axis(Document& document, const std::string& typed) {
  const size_t equals = typed.find('=');
  if (equals == std::string::npos || equals == 0)
    throw UsageError(fmt("--sweep {}: expected NAME=A,B,C or NAME=MIN:MAX[:log], as in lr=1e-4:1e-1:log.", typed));
  const std::string name = typed.substr(0, equals);
  const std::string key = name.starts_with("model.args.") ? name : "model.args." + name;
  const std::string text = typed.substr(equals + 1);
  if (member(member(document.tree, "sweep"), "parameters").is_null())
    document.assign("sweep.parameters", json::object(), origin_of("--sweep", typed));
  json::object* parameters = document.tree.at("sweep").at("parameters").if_object();
  if (parameters == nullptr) return;
  const auto range = range_in(typed, text);
  (*parameters)[key] = range ? json::value(*range) : list_in(typed, text);
  document.origins["sweep.parameters." + key] = origin_of("--sweep", typed);
}

}  // namespace

Document experiment_for(const std::vector<std::string>& command) {
  const std::string script = script_in(command);
  json::object model{{"plugin", "command"}, {"command", encode(command)}};
  if (uses_hydra(script)) model["arg_style"] = "name=value";
  const std::string place = "the command";
  return {.file = place,
          .tree = {{"name", fs::path(script).stem().string()}, {"model", std::move(model)}},
          .origins = {{"", {place, fs::current_path(), ""}}}};
}

void apply_shorthands(Document& document, const Arguments& arguments) {
  for (const std::string& typed : arguments.has("--sweep") ? arguments.all("--sweep") : std::vector<std::string>{})
    add_axis(document, typed);
  const bool is_sweep = document.tree.contains("sweep");
  const auto assign = [&](const std::string& option, const std::string& key, bool is_text) {
    if (!arguments.has(option)) return;
    const std::string typed = arguments.one(option);
    if (key.starts_with("sweep.") && !is_sweep)
      throw UsageError(fmt("{} is for a sweep. Say what to vary, as in --sweep lr=1e-4:1e-1:log.", option));
    const bool is_list = (key == "sweep.monitor" || key == "sweep.mode") && typed.find(',') != std::string::npos;
    json::array items;
    for (const std::string& item : split(typed, ',')) items.emplace_back(trim(item));
    document.assign(key,
                    is_list   ? json::value(items)
                    : is_text ? json::value(typed)
                              : value_of(typed),
                    origin_of(option, typed));
  };
  assign("--name", "name", true);
  assign("--trials", "sweep.trials", false);
  assign("--pruner", "sweep.pruner", true);
  assign("--monitor", is_sweep ? "sweep.monitor" : "fit.monitor", true);
  assign("--mode", is_sweep ? "sweep.mode" : "fit.mode", true);
}

void choose_method(Document& document, const Arguments& arguments) {
  const json::value& sweep = member(document.tree, "sweep");
  if (!arguments.has("--sweep") || !member(sweep, "method").is_null() || !member(sweep, "parameters").is_object())
    return;
  double points = 1;
  for (const auto& [key, values] : sweep.at("parameters").get_object())
    points *= values.is_array() ? static_cast<double>(values.get_array().size()) : HUGE_VAL;
  const json::value& trials = member(sweep, "trials");
  if (trials.is_number() ? number_of(trials) >= points : points < HUGE_VAL) return;
  const auto is_given = [&](const char* key) { return !member(sweep, key).is_null(); };
  if (std::ranges::none_of(std::array{"trials", "epochs", "time", "target"}, is_given))
    throw UsageError("--sweep has a range, so say how many points to try, as in --trials 30.");
  document.assign("sweep.method", "auto", origin_of("--sweep", arguments.one("--sweep")));
}

}  // namespace engine::cli
