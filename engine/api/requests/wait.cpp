#include "api/request.hpp"

namespace engine {

Task<json::value> handle_wait(Request& request) {
  const Targets targets = co_await request.targets(Naming::newest);
  co_return co_await request.report_when_settled(targets);
}

}  // namespace engine
