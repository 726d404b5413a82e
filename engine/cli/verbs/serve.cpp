#include "supervisor/serve.hpp"

#include <unistd.h>

#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/output.hpp"
#include "client/slurm_relay.hpp"
#include "os/resources.hpp"
#include "run/error.hpp"
#include "supervisor/standby.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

/// Started by another command, which is waiting to hear how it went.
int serve_in_background(const Home& home) {
  Fd report(startup_report);
  use_every_core();
  try {
    engine::serve(home, false, [&] { report = Fd(); });
    return success;
  } catch (const std::exception& error) {
    const int status = dynamic_cast<const UsageError*>(&error) != nullptr ? bad_usage : failure;
    if (report) write_all(report.get(), fmt("{}{}", status, error.what()), "the report");
    throw;
  }
}

int serve(const Arguments& arguments) {
  if (arguments.has("--standby")) {
    stand_by();
    return success;
  }
  const Home home(current_environment());
  if (arguments.has("--relay")) return relay(home);
  if (arguments.has("--background")) return serve_in_background(home);
  const bool served = engine::serve(home, true, [&] {
    if (arguments.wants_json()) {
      print_json({{"pid", ::getpid()}, {"socket", home.socket().string()}});
    } else {
      print_line(fmt("Listening at {}. Ctrl-C pauses every run and ends this.", home.socket().string()));
    }
  });
  if (!served)
    throw std::runtime_error(fmt("{} has a supervisor already. `engine shutdown` ends it.", home.directory().string()));
  return success;
}

}  // namespace

Verb serve_verb() {
  return {"serve",
          "Run the supervisor in the foreground. Other commands start one by themselves",
          {{"--background", ""}, {"--relay", ""}, {"--standby", ""}},
          serve};
}

}  // namespace engine::cli
