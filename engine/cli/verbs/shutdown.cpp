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
    report = client->call("shutdown");
    client->wait_for_hangup();
  }
  print_report(report, arguments.wants_json());
  if (!arguments.wants_json()) print_line(client ? "The supervisor has ended." : "No supervisor is running.");
  return success;
}

}  // namespace

Verb shutdown_verb() { return {"shutdown", "Pause everything, and end the supervisor", {}, shut_down}; }

}  // namespace engine::cli
