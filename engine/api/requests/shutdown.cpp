#include "api/request.hpp"

namespace engine {
namespace {

struct ShutdownParameters {
  bool force = false;
};
BOOST_DESCRIBE_STRUCT(ShutdownParameters, (), (force))

}  // namespace

Task<json::value> handle_shutdown(Request& request) {
  const std::string message = "The supervisor was shut down. `engine resume --all` continues this.";
  Stopping& stopping = request.backend.stopping;
  Targets under_way;
  for (const auto& [id, run] : request.backend.runs.active()) under_way.runs.push_back(run);
  if (request.as<ShutdownParameters>().force || stopping.runs_that_cannot_resume().empty()) {
    co_await stopping.pause_everything(Reason::shutdown, message);
    request.then_close = true;
  } else {
    co_await request.report_when_settled(stopping.pause_what_can_resume(Reason::shutdown, message));
  }
  json::value report = co_await request.report(under_way);
  report.as_object()["ended"] = request.then_close;
  co_return report;
}

}  // namespace engine
