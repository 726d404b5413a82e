#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "experiment/document.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int send(const Arguments& arguments) {
  json::object values;
  for (const auto& assignment : arguments.all("ARGUMENT")) {
    const auto [key, value] = parse_assignment(assignment);
    values[key] = value;
  }
  const json::value report = Client().call(
      "send", {{"targets", arguments.list("RUN")}, {"command", arguments.one("COMMAND")}, {"arguments", values}});
  if (arguments.wants_json()) {
    print_report(report, true);
  } else {
    print_line(fmt("{}: {} was carried out.", run_title(report.at("runs").at(0)), arguments.one("COMMAND")));
  }
  return success;
}

}  // namespace

Verb send_verb() {
  return {"send",
          "Send a command of your own to a run's callbacks",
          {one_run(),
           {"COMMAND", "The name that the callback answers to", Option::one, "", true},
           {"ARGUMENT", "Its arguments", Option::many, "KEY=VALUE"}},
          send};
}

}  // namespace engine::cli
