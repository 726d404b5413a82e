#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"

namespace engine::cli {
namespace {

int wait(const Arguments& arguments) {
  const json::value report = Client().call("wait", {{"targets", arguments.list("RUN")}});
  if (arguments.wants_json()) {
    print_json(report.at("runs"));
  } else {
    print_runs(report.at("runs").as_array());
    for (const auto& sweep : report.at("sweeps").as_array()) {
      if (text_at(sweep, "state") != "completed") print_line(run_sentence(sweep));
    }
  }
  return status_of(report);
}

}  // namespace

Verb wait_verb() {
  return {"wait", "Return when runs have ended, with the exit status that `run` would give", {several_runs()}, wait};
}

}  // namespace engine::cli
