#include "api/request.hpp"

namespace engine {

Task<json::value> handle_early_stop(Request& request) {
  const Targets targets = co_await request.targets(Naming::one_live);
  request.backend.stopping.early_stop(targets);
  co_return co_await request.report_when_settled(targets);
}

}  // namespace engine
