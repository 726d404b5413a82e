#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int remove(const Arguments& arguments) {
  const json::value report = Client().call("rm", {{"targets", arguments.list("RUN")}});
  if (arguments.wants_json()) {
    print_report(report, true);
  } else {
    const size_t runs = report.at("runs").as_array().size();
    print_line(fmt("Removed {} and {}.", count_of(runs, "run"), runs == 1 ? "its folder" : "their folders"));
  }
  return success;
}

}  // namespace

Verb rm_verb() { return {"rm", "Delete runs that are not under way, with their folders", {several_runs()}, remove}; }

}  // namespace engine::cli
