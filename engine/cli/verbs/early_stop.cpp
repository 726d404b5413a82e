#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"

namespace engine::cli {
namespace {

int early_stop(const Arguments& arguments) {
  print_report(Client().call("early-stop", {{"targets", arguments.list("RUN")}}), arguments.wants_json());
  return success;
}

}  // namespace

Verb early_stop_verb() {
  return {
      "early-stop", "Let runs finish their epoch, then end them as early stopping would", {several_runs()}, early_stop};
}

}  // namespace engine::cli
