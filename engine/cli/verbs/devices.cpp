#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int devices(const Arguments& arguments) {
  json::object request;
  if (arguments.has("ACTION")) {
    const std::string action = arguments.one("ACTION");
    if ((action != "disable" && action != "enable") || !arguments.has("DEVICE"))
      throw UsageError("expected `engine devices disable DEVICE` or `engine devices enable DEVICE`.");
    request[action] = arguments.one("DEVICE");
  }
  const json::value found = Client().call("devices", request);
  if (arguments.wants_json()) {
    print_json(found);
    return success;
  }
  std::vector<Row> rows;
  for (const auto& device : found.as_array()) {
    rows.push_back({text_at(device, "name"), text_at(device, "model"), bytes_text(member(device, "total")),
                    bytes_text(member(device, "budget")), bytes_text(member(device, "reserved")),
                    bytes_text(member(device, "held_by_others")),
                    fmt("{}/{}", member(device, "runs").as_array().size(), integer_at(device, "slots")),
                    joined(member(device, "runs")), text_at(device, "closed")});
  }
  print_table({"DEVICE", "MODEL", "TOTAL", "BUDGET", "RESERVED", "OTHERS", "SLOTS", "RUNS", "NOTE"}, rows);
  return success;
}

}  // namespace

Verb devices_verb() {
  return {"devices",
          "List the devices, their memory and their runs",
          {{"ACTION", "disable, so that its runs finish and no more start on it; or enable", Option::one},
           {"DEVICE", "Such as cuda:1", Option::one}},
          devices};
}

}  // namespace engine::cli
