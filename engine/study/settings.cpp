#include "study/settings.hpp"

#include "experiment/key_checker.hpp"
#include "run/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using enum KeyType;

constexpr const char* countable = "[1, 1000000]";
constexpr size_t most_teachers = 5;

/// In the order of search::Method.
std::vector<std::string> method_names() { return {"grid", "random", "sobol", "tpe", "gp", "auto"}; }

Key one_or_several(const char* name, const char* help, const char* usual, std::vector<std::string> choices = {}) {
  const Key one{.type = string, .choices = std::move(choices)};
  return {.name = name,
          .type = one_of,
          .help = help,
          .default_value = usual,
          .children = {one, {.type = array, .children = {one}}}};
}

Key pruner_key() {
  const Key min_epochs{"min_epochs", integer, "The first epoch after which a point can be pruned", "1", countable};
  const Key median{
      .name = "median",
      .type = table,
      .children = {min_epochs, {"startup_trials", integer, "Points to compare with, at least", "5", countable}}};
  const Key asha{.name = "asha",
                 .type = table,
                 .children = {min_epochs,
                              {"reduction_factor", integer, "One in this many passes each rung", "4", "[2, 1000]"},
                              {"brackets", integer, "More than 1 makes it Hyperband", "1", "[1, 20]"}}};
  const Key name{.type = string, .choices = {"auto", "median", "asha", "none"}};
  return {.name = "pruner", .type = one_of, .children = {name, {.type = variant, .children = {median, asha}}}};
}

Key sweep_key() {
  return {.name = "sweep",
          .type = table,
          .children = {
              {"method", string, "How points are chosen", "'grid'", "", method_names()},
              one_or_several("monitor", "The metric that ranks trials", ""),
              one_or_several("mode", "Whether it should fall or rise", "'auto'", {"auto", "min", "max"}),
              one_or_several("constraints", "What a winner must keep to", ""),
              one_or_several("learn_from", "Earlier sweeps", ""),
              {"seed", integer, "Decides which points are chosen", "", "[0, inf)"},
              {"repeats", integer, "Seeds on which each point is run", "1", "[1, 10000]"},
              pruner_key(),
              {"trials", integer, "At most this many points", "", countable},
              {"epochs", integer, "At most this many, over all trials", "", "[1, 1000000000]"},
              {"time", duration, "End after this long", "", "(0, inf)"},
              {"target", number, "End when a point is this good", "", "(-inf, inf)"},
              {"max_parallel", integer, "At most this many runs at once", "", countable},
              {"parameters", map, "A list or a range for each key path"},
              {.name = "start_from", .type = array, .help = "Points to try first", .children = {{.type = map}}},
              {.name = "cases", .type = array, .help = "Named sets of values", .children = {{.type = map}}},
          }};
}

}  // namespace

json::object resolve_sweep_table(const Document& document) {
  KeyChecker checker(document);
  json::value given = member(document.tree, "sweep");
  // pruner = "asha" is short for { type = "asha" }.
  if (const std::string name = text_of(member(given, "pruner")); name == "median" || name == "asha")
    given.as_object()["pruner"] = {{"type", name}};
  if (member(member(given, "pruner"), "type") == "auto" && given.at("pruner").as_object().size() == 1)
    given.as_object()["pruner"] = "auto";
  // [sweep.start_from] is one of [[sweep.start_from]].
  if (member(given, "start_from").is_object()) given.at("start_from") = json::array(1, given.at("start_from"));
  json::value resolved = checker.check(given, sweep_key(), "sweep");
  checker.throw_problems();
  const json::value& experiments_seed = member(document.tree, "seed");
  resolved.as_object().emplace("seed", experiments_seed.is_int64() ? experiments_seed.get_int64() : 0);
  return resolved.as_object();
}

SweepSettings sweep_settings(const json::object& resolved, const Document& document) {
  const auto methods = method_names();
  SweepSettings settings{.method = static_cast<search::Method>(
                             std::ranges::find(methods, text_of(member(resolved, "method"))) - methods.begin()),
                         .goals = read_goals(resolved, document)};
  auto& objectives = settings.goals.objectives;
  settings.monitor = objectives.front().monitor;
  settings.mode = objectives.front().mode;
  objectives.erase(objectives.begin());

  if (const json::value& earlier = member(resolved, "learn_from"); !earlier.is_null())
    decode(earlier.is_array() ? earlier : json::array(1, earlier), settings.learn_from);
  if (settings.learn_from.size() > most_teachers)
    throw UsageError(document.complaint("sweep.learn_from", fmt("name at most {} sweeps.", most_teachers)));
  if (!settings.learn_from.empty() && !search::transfers(settings.method))
    throw UsageError(document.complaint("sweep.learn_from", R"(this needs sweep.method = "auto" or "gp".)"));

  decode(member(resolved, "epochs"), settings.epochs);
  settings.seed = static_cast<uint64_t>(decoded<int64_t>(member(resolved, "seed")));
  decode(member(resolved, "repeats"), settings.repeats);
  decode(member(resolved, "trials"), settings.trials);
  decode(member(resolved, "target"), settings.target);
  decode(member(resolved, "max_parallel"), settings.max_parallel);
  if (resolved.contains("time")) settings.time = Seconds(quantity_of(member(resolved, "time")));

  const json::value& pruner = member(resolved, "pruner");
  settings.promotes = pruner == "auto";
  const auto option = [&](const char* name) { return decoded<int64_t>(member(pruner, name)); };
  if (member(pruner, "type") == "median")
    settings.pruner = search::MedianRule{option("min_epochs"), option("startup_trials")};
  if (member(pruner, "type") == "asha")
    settings.pruner = search::HalvingRule{option("min_epochs"), option("reduction_factor"), option("brackets")};
  return settings;
}

}  // namespace engine
