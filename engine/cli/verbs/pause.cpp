#include "cli/client.hpp"
#include "cli/describe.hpp"
#include "cli/verb.hpp"

namespace engine::cli {
namespace {

int pause(const Arguments& arguments) {
  print_report(Client().call("pause", {{"targets", arguments.list("RUN")}}), arguments.wants_json());
  return success;
}

}  // namespace

Verb pause_verb() {
  return {"pause", "Save runs and free their devices, to be resumed later", {several_runs()}, pause};
}

}  // namespace engine::cli
