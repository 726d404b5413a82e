#include <unistd.h>

#include "cli/verb.hpp"
#include "client/client.hpp"
#include "run/error.hpp"
#include "top/screen.hpp"

namespace engine::cli {
namespace {

int show_top(const Arguments& arguments) {
  if (arguments.wants_json()) {
    Client client;
    const json::value page = client.call("find", {{"sort", "state"}});
    print_json({{"devices", client.call("devices")}, {"counts", page.at("counts")}, {"runs", page.at("runs")}});
    return success;
  }
  if (!is_interactive() || ::isatty(STDIN_FILENO) == 0)
    throw UsageError("this needs a terminal. `engine ls` and `engine devices` print the same, once.");
  top::run_screen();
  return success;
}

}  // namespace

Verb top_verb() { return {"top", "Watch and steer the devices and the runs, live in the terminal", {}, show_top}; }

}  // namespace engine::cli
