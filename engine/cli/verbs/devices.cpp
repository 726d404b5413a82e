#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

std::string slots_text(const json::value& device) {
  const size_t runs = member(device, "runs").as_array().size();
  return member(device, "has_fixed_slots") == json::value(true) ? fmt("{}/{}", runs, integer_at(device, "slots"))
                                                                : fmt("{}/auto", runs);
}

std::string note_on(const json::value& device) {
  const std::string closed = text_at(device, "closed");
  return closed.empty() && member(device, "unified") == json::value(true) ? "its memory is the host's" : closed;
}

void print_holders(const json::array& devices) {
  std::vector<Row> rows;
  for (const auto& device : devices) {
    for (const auto& holder : member(device, "holders").as_array()) {
      const json::value& since = member(holder, "since");
      rows.push_back({text_at(device, "name"), holder_text(holder), bytes_text(member(holder, "bytes")),
                      integer_at(holder, "runs") > 0 ? std::to_string(integer_at(holder, "runs")) : "",
                      since.is_null() ? "" : human(Seconds(unix_time() - number_of(since))),
                      member(holder, "waiting") == json::value(true) ? "waits for room" : ""});
    }
  }
  if (!rows.empty()) {
    std::puts("");
    print_table({"DEVICE", "WHO ELSE", "MEMORY", "RUNS", "FOR", "NOTE"}, rows);
  }
  for (const auto& problem : member(devices.front(), "problems").as_array())
    std::puts(printable(text_of(problem)).c_str());
}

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
                    bytes_text(member(device, "held_by_others")), utilization_text(device), slots_text(device),
                    joined(member(device, "runs")), note_on(device)});
  }
  print_table({"DEVICE", "MODEL", "TOTAL", "BUDGET", "RESERVED", "OTHERS", "BUSY", "SLOTS", "RUNS", "NOTE"}, rows);
  print_holders(found.as_array());
  return success;
}

}  // namespace

Verb devices_verb() {
  return {"devices",
          "List the devices, their memory, how busy they are, and their runs",
          {{"ACTION", "disable, so that its runs finish and no more start on it; or enable", Option::one},
           {"DEVICE", "Such as cuda:1", Option::one}},
          devices};
}

}  // namespace engine::cli
