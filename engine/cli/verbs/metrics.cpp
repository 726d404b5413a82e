#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "client/paging.hpp"

namespace engine::cli {
namespace {

int metrics(const Arguments& arguments) {
  Client client;
  const json::value run = client.call("show", {{"targets", arguments.list("RUN")}, {"top", 0}});
  json::array epochs;
  const bool by_step = arguments.has("--steps");
  (by_step ? for_each_step : for_each_epoch)(client, run.at("id"),
                                             [&](const json::value& epoch) { epochs.push_back(epoch); });
  if (arguments.wants_json()) {
    print_json(epochs);
    return success;
  }
  Row names;
  for (const auto& epoch : epochs) {
    for (const auto& name : metric_names(epoch)) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  std::vector<Row> rows;
  for (const auto& epoch : epochs) {
    Row& row = rows.emplace_back(Row{dump_json(member(epoch, "epoch")), dump_json(member(epoch, "step")),
                                     human(Seconds(number_of(member(epoch, "seconds"))))});
    if (by_step) row = {dump_json(member(epoch, "step"))};
    for (const auto& name : names)
      row.push_back(epoch.as_object().contains(name) ? metric_text(member(epoch, name)) : "");
  }
  const Row counts = by_step ? Row{"step"} : Row{"epoch", "step", "time"};
  names.insert(names.begin(), counts.begin(), counts.end());
  if (rows.empty()) {
    print_line(by_step ? "Nothing has been logged." : "No epoch has finished.");
  } else {
    print_table(names, rows);
  }
  return success;
}

}  // namespace

Verb metrics_verb() {
  return {"metrics",
          "Show a run's metrics, a row for each epoch, or for each report where it has more",
          {one_run(), {"--steps", "A row for each step at which any was logged"}},
          metrics};
}

}  // namespace engine::cli
