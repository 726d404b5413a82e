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
    const std::string state = text_at(run, "state");
    const auto is_label = [](const std::string& setting) {
      return std::ranges::any_of(std::array{"name", "tags", "note", "priority", "resources.priority"},
                                 [&](const char* key) { return setting.starts_with(key); });
    };
    const std::string when = std::ranges::all_of(arguments.all("SETTING"), is_label) ? ""
                             : state == "running" ? fmt(", from step {}", integer_at(run, "step"))
                                                  : ", when it next runs";
    print_line(fmt("{}: {}{}.", run_title(run), join(arguments.all("SETTING"), " "), when));
  }
  return success;
}

}  // namespace

Verb set_verb() {
  return {"set",
          "Change a name, tags, a note or a priority; a live hyperparameter; a queued run's resources; or a sweep's "
          "budgets and ranges",
          {one_run(),
           {"SETTING", "Such as optimizer.learning_rate=1e-4, name=baseline, tags+=paper or priority=5", Option::many,
            "KEY=VALUE", true}},
          set};
}

}  // namespace engine::cli
