#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"

namespace engine::cli {
namespace {

int pause(const Arguments& arguments) {
  const json::value report = Client().call("pause", {{"targets", arguments.list("RUN")}});
  print_report(report, arguments.wants_json());
  // Its save may have failed. A sweep's trials may have failed long before.
  const auto has_failed = [](const json::value& run) {
    return member(run, "state") == "failed" && member(run, "sweep").is_null();
  };
  return std::ranges::any_of(member(report, "runs").as_array(), has_failed) ? failure : status_of_stopping(report);
}

}  // namespace

Verb pause_verb() {
  return {"pause", "Save runs and free their devices, to be resumed later", {several_runs()}, pause};
}

}  // namespace engine::cli
