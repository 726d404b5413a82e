#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "client/paging.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int list(const Arguments& arguments) {
  json::object request;
  if (arguments.has("--state")) request["state"] = checked_state(arguments.one("--state"));
  if (arguments.has("--tag")) request["tag"] = arguments.one("--tag");
  Client client;
  json::value found{{"runs", json::array()}, {"older", 0}};
  if (arguments.has("--all")) {
    for_each_run(client, request, [&](const json::value& run) { found.at("runs").as_array().push_back(run); });
  } else {
    found = client.call("ls", request);
  }
  const json::array& runs = found.at("runs").as_array();
  if (arguments.wants_json()) {
    print_json(runs);
  } else if (runs.empty()) {
    print_line(!request.empty() ? "No run matches." : "There are no runs yet. `engine run FILE` starts one.");
  } else {
    print_runs(runs);
    if (const int64_t older = integer_at(found, "older"); older > 0)
      print_line(fmt("And {} that ended earlier: add --all.", older));
  }
  return success;
}

}  // namespace

Verb ls_verb() {
  return {"ls",
          "List live runs, and the latest that ended",
          {{"--all", "Every run"},
           {"--state", "Only those in this state", Option::one, "STATE"},
           {"--tag", "Only those with this tag", Option::one, "TAG"}},
          list};
}

}  // namespace engine::cli
