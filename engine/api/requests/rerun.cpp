#include "submission/rerun.hpp"

#include "api/request.hpp"
#include "run/error.hpp"

namespace engine {
namespace {

struct RerunParameters {
  std::vector<std::string> targets;
  std::vector<std::string> set;
};
BOOST_DESCRIBE_STRUCT(RerunParameters, (), (targets, set))

}  // namespace

Task<json::value> handle_rerun(Request& request) {
  auto parameters = request.as<RerunParameters>();
  if (parameters.targets.size() != 1) throw UsageError("this takes one run or sweep.");
  const Target original = co_await request.backend.lookup.find_one(parameters.targets.front(), request.places());
  control::Caller caller = request.caller();
  std::vector<CheckedFile> files(1);
  files.front() = co_await check_rerun(request.backend.checker, original, parameters.set, caller, request.notifier());
  request.body["caller"] = encode(caller);
  co_return co_await request.enqueue(std::move(files));
}

}  // namespace engine
