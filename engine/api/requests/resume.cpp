#include "api/request.hpp"

namespace engine {
namespace {

struct ResumeParameters {
  bool all = false;
  std::vector<std::string> set;
  std::vector<std::string> env;
  bool refreeze = false;
  Repository repository;
};
BOOST_DESCRIBE_STRUCT(ResumeParameters, (), (all, set, env, refreeze, repository))

}  // namespace

Task<json::value> handle_resume(Request& request) {
  auto parameters = request.as<ResumeParameters>();
  Resuming& resuming = request.backend.resuming;
  Task<Targets> finding = parameters.all ? resuming.everything_paused() : request.targets(Naming::one_live);
  const Targets targets = co_await std::move(finding);
  const ResumeOrder order{parameters.set, parameters.env,      request.caller(),
                          parameters.all, parameters.refreeze, parameters.repository};
  const Resumed resumed = co_await resuming.resume(targets, order);
  json::value result = co_await request.report(targets);
  result.as_object()["refusals"] = encode(resumed.refusals);
  result.as_object()["warnings"] = encode(resumed.warnings);
  co_return result;
}

}  // namespace engine
