#include <unistd.h>

#include <charconv>
#include <csignal>

#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/output.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "ui/page.hpp"
#include "ui/server.hpp"

namespace engine::cli {
namespace {

std::optional<uint16_t> chosen_port(const Arguments& arguments) {
  if (!arguments.has("--port")) return std::nullopt;
  const std::string text = arguments.one("--port");
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc() || end != text.data() + text.size())
    throw UsageError(fmt("--port takes a number up to 65535, or 0 for any that is free, not '{}'.", text));
  return port;
}

int serve_page(const Arguments& arguments) {
  const auto port = chosen_port(arguments);
  if (ui::page::script.empty()) {
    throw std::runtime_error(
        "this engine was built without its web page, for want of its npm packages. Where npm can fetch them, `./dev "
        "build` adds it; so does `npm ci --prefix engine/ui/web` before a build with CMake. `engine top` works "
        "without.");
  }
  // It may start supervisors for days, and waits for none.
  std::signal(SIGCHLD, SIG_IGN);
  // Whatever keeps a supervisor from starting is better said here than in the page.
  Client().call("find", {{"limit", 0}});
  ui::serve(port, [&](const std::string& url, uint16_t taken) {
    if (arguments.wants_json()) {
      print_json({{"url", url}, {"port", taken}, {"pid", ::getpid()}});
      return;
    }
    print_line(
        fmt("Open {}\nAnyone on this machine who has that address can see and stop your runs. Ctrl-C ends this, and "
            "leaves them running.",
            url));
    if (!variable(current_environment(), "SSH_CONNECTION").empty())
      print_line(fmt("From your own machine, first: ssh -N -L {0}:127.0.0.1:{0} THIS_HOST", taken));
  });
  return success;
}

}  // namespace

Verb ui_verb() {
  return {"ui",
          "Serve a web page, to this machine only, on which to watch, compare and steer runs",
          {{"--port", "By default 8642, or the next that is free", Option::one, "PORT"}},
          serve_page};
}

}  // namespace engine::cli
