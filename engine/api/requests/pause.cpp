#include "api/request.hpp"

namespace engine {

Task<json::value> handle_pause(Request& request) {
  const Targets targets = co_await request.targets(Naming::one_live);
  co_await request.backend.stopping.pause(targets);
  co_return co_await request.report_when_settled(targets);
}

}  // namespace engine
