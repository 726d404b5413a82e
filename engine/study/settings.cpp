#include "study/settings.hpp"

#include "experiment/key_checker.hpp"
#include "text/codec.hpp"

namespace engine {
namespace {

using enum KeyType;

constexpr const char* countable = "[1, 1000000]";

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
  const Key name{.type = string, .choices = {"median", "asha", "none"}};
  return {.name = "pruner", .type = one_of, .children = {name, {.type = variant, .children = {median, asha}}}};
}

Key sweep_key() {
  return {.name = "sweep",
          .type = table,
          .children = {
              {"method", string, "How points are chosen", "'grid'", "", {"grid", "random", "sobol", "tpe", "gp"}},
              {"monitor", string, "The metric that ranks trials"},
              {"mode", string, "Whether it should fall or rise", "'auto'", "", {"auto", "min", "max"}},
              {"seed", integer, "Decides which points are chosen", "", "[0, inf)"},
              {"repeats", integer, "Seeds on which each point is run", "1", "[1, 10000]"},
              pruner_key(),
              {"trials", integer, "At most this many points", "", countable},
              {"time", duration, "End after this long", "", "(0, inf)"},
              {"target", number, "End when a point is this good", "", "(-inf, inf)"},
              {"max_parallel", integer, "At most this many runs at once", "", countable},
              {"parameters", map, "A list or a range for each key path"},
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
  json::value resolved = checker.check(given, sweep_key(), "sweep");
  checker.throw_problems();
  const json::value& experiments_seed = member(document.tree, "seed");
  resolved.as_object().emplace("seed", experiments_seed.is_int64() ? experiments_seed.get_int64() : 0);
  return resolved.as_object();
}

SweepSettings sweep_settings(const json::object& resolved) {
  SweepSettings settings{.monitor = text_of(member(resolved, "monitor")), .mode = text_of(member(resolved, "mode"))};
  decode(member(resolved, "method"), settings.method);
  settings.seed = static_cast<uint64_t>(decoded<int64_t>(member(resolved, "seed")));
  decode(member(resolved, "repeats"), settings.repeats);
  decode(member(resolved, "trials"), settings.trials);
  decode(member(resolved, "target"), settings.target);
  decode(member(resolved, "max_parallel"), settings.max_parallel);
  if (resolved.contains("time")) settings.time = Seconds(quantity_of(member(resolved, "time")));

  const json::value& pruner = member(resolved, "pruner");
  const auto option = [&](const char* name) { return decoded<int64_t>(member(pruner, name)); };
  if (member(pruner, "type") == "median")
    settings.pruner = search::MedianRule{option("min_epochs"), option("startup_trials")};
  if (member(pruner, "type") == "asha")
    settings.pruner = search::HalvingRule{option("min_epochs"), option("reduction_factor"), option("brackets")};
  return settings;
}

}  // namespace engine
