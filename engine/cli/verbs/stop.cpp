#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"

namespace engine::cli {
namespace {

int stop(const Arguments& arguments) {
  const json::value report =
      Client().call("stop", {{"targets", arguments.list("RUN")}, {"force", arguments.has("--force")}});
  print_report(report, arguments.wants_json());
  return status_of_stopping(report);
}

}  // namespace

Verb stop_verb() {
  return {"stop",
          "End runs at their next batch, with their state saved",
          {several_runs(), {"--force", "Kill them at once, without saving"}},
          stop};
}

}  // namespace engine::cli
