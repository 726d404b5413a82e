#include "api/request.hpp"

namespace engine {
namespace {

struct SendParameters {
  std::string command;
  json::object arguments;
};
BOOST_DESCRIBE_STRUCT(SendParameters, (), (command, arguments))

}  // namespace

Task<json::value> handle_send(Request& request) {
  auto parameters = request.as<SendParameters>();
  const Targets targets = co_await request.targets(Naming::one_live);
  co_await request.backend.settings.send(targets, parameters.command, parameters.arguments);
  co_return co_await request.report(targets);
}

}  // namespace engine
