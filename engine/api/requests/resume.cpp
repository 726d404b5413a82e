#include "api/request.hpp"

namespace engine {
namespace {

struct ResumeParameters {
  bool all = false;
  std::vector<std::string> set;
};
BOOST_DESCRIBE_STRUCT(ResumeParameters, (), (all, set))

}  // namespace

Task<json::value> handle_resume(Request& request) {
  auto parameters = request.as<ResumeParameters>();
  Resuming& resuming = request.backend.resuming;
  Task<Targets> finding = parameters.all ? resuming.everything_paused() : request.targets(Naming::one_live);
  const Targets targets = co_await std::move(finding);
  const auto refusals = co_await resuming.resume(targets, parameters.set, request.caller(), parameters.all);
  json::value result = co_await request.report(targets);
  result.as_object()["refusals"] = encode(refusals);
  co_return result;
}

}  // namespace engine
