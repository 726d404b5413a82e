#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "experiment/toml_reader.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int clean(const Arguments& arguments) {
  const bool is_dry = arguments.has("--dry-run");
  json::object request{{"targets", arguments.list("RUN")}, {"dry_run", is_dry}, {"caller", this_caller()}};
  if (arguments.has("--keep-best")) {
    const json::value count = parse_toml_value(arguments.one("--keep-best")).value_or(json::value());
    if (!count.is_int64() || count.get_int64() < 0)
      throw UsageError(fmt("--keep-best takes a whole number from 0, not '{}'.", arguments.one("--keep-best")));
    request["keep_best"] = count;
  }
  const json::value result = Client().call("clean", std::move(request));
  if (arguments.wants_json()) {
    print_json(result);
    return success;
  }
  const size_t unused = result.at("unused").as_array().size();
  print_line(
      fmt("{} {}: the weights, checkpoints and outputs of {}{}.", is_dry ? "It would free" : "Freed",
          bytes_text(result.at("freed")), count_of(result.at("runs").as_array().size(), "run"),
          unused > 0 ? fmt(", and {} of frozen code or plugins that nothing names", count_of(unused, "file")) : ""));
  std::map<std::string, json::array> spared;
  for (const auto& run : result.at("spared").as_array()) spared[text_at(run, "why")].push_back(run.at("id"));
  for (const auto& [why, ids] : spared)
    print_line(fmt("Left whole, since {}: {}.", why, cut_to_width(joined(ids), 200)));
  if (!arguments.has("RUN")) print_line("To clean runs or sweeps, name them.");
  return success;
}

}  // namespace

Verb clean_verb() {
  Option runs = several_runs();
  runs.required = false;
  return {"clean",
          "Free the disk: delete weights, checkpoints and outputs, and keep records, curves and logs",
          {runs,
           {"--keep-best", "Leave the best N whole. By default 1 of each sweep, and none of the runs that are named",
            Option::one, "N"},
           {"--dry-run", "Only say what would go"}},
          clean};
}

}  // namespace engine::cli
