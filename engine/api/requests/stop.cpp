#include "api/request.hpp"

namespace engine {
namespace {

struct StopParameters {
  bool force = false;
};
BOOST_DESCRIBE_STRUCT(StopParameters, (), (force))

}  // namespace

Task<json::value> handle_stop(Request& request) {
  auto parameters = request.as<StopParameters>();
  const Targets targets = co_await request.targets(Naming::one_live);
  co_await request.backend.stopping.stop(targets, parameters.force);
  co_return co_await request.report_when_settled(targets);
}

}  // namespace engine
