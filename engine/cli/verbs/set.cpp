#include "cli/display/leaderboard.hpp"
#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int set(const Arguments& arguments) {
  Client client;
  const json::value report = client.call(
      "set", {{"targets", arguments.list("RUN")}, {"set", arguments.list("SETTING")}, {"caller", this_caller()}});
  if (arguments.wants_json()) {
    print_report(report, true);
  } else if (!report.at("sweeps").as_array().empty()) {
    print_sweep(client.call("show", {{"targets", json::array{report.at("sweeps").at(0).at("id")}}, {"top", 10}}));
  } else {
    const json::value& run = report.at("runs").at(0);
    const std::string when =
        text_at(run, "state") == "running" ? fmt("from step {}", integer_at(run, "step")) : "when it next runs";
    print_line(fmt("{}: {}, {}.", run_title(run), join(arguments.all("SETTING"), " "), when));
  }
  return success;
}

}  // namespace

Verb set_verb() {
  return {"set",
          "Change a live hyperparameter of a run, or a sweep's budgets, ranges, monitor or constraints",
          {one_run(), {"SETTING", "Such as optimizer.learning_rate=1e-4", Option::many, "KEY=VALUE", true}},
          set};
}

}  // namespace engine::cli
