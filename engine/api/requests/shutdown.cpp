#include "api/request.hpp"

namespace engine {

Task<json::value> handle_shutdown(Request& request) {
  Targets paused;
  for (const auto& [id, run] : request.backend.runs.active()) paused.runs.push_back(run);
  co_await request.backend.stopping.pause_everything(
      Reason::shutdown, "The supervisor was shut down. `engine resume --all` continues this.");
  request.then_close = true;
  co_return co_await request.report(paused);
}

}  // namespace engine
