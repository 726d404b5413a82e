#include "api/request.hpp"

namespace engine {
namespace {

struct SetParameters {
  std::vector<std::string> set;
};
BOOST_DESCRIBE_STRUCT(SetParameters, (), (set))

}  // namespace

Task<json::value> handle_set(Request& request) {
  auto parameters = request.as<SetParameters>();
  const Targets targets = co_await request.targets(Naming::one_live);
  co_await request.backend.settings.set(targets, parameters.set, request.caller());
  co_return co_await request.report(targets);
}

}  // namespace engine
