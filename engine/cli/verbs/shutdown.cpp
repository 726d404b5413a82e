#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"

namespace engine::cli {
namespace {

int shut_down(const Arguments& arguments) {
  json::value report{{"runs", json::array()}, {"sweeps", json::array()}};
  auto client = Client::if_running();
  if (client) {
    report = client->call("shutdown", {{"force", arguments.has("--force")}});
  }
  const bool stays = member(report, "ended") == json::value(false);
  if (client && !stays) client->wait_for_hangup();
  print_report(report, arguments.wants_json());
  if (stays) {
    print_error(
        "the supervisor stays for the runs that cannot resume, and leaves when they have ended. `engine shutdown "
        "--force` ends them now.");
    return failure;
  }
  if (!arguments.wants_json()) print_line(client ? "The supervisor has ended." : "No supervisor is running.");
  return status_of_stopping(report);
}

}  // namespace

Verb shutdown_verb() {
  return {"shutdown",
          "Pause what can resume, and end the supervisor once nothing runs",
          {{"--force", "End the runs that cannot resume too"}},
          shut_down};
}

}  // namespace engine::cli
