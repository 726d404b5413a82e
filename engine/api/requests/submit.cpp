#include "api/request.hpp"

namespace engine {
namespace {

struct SubmitParameters {
  std::vector<Document> experiments;
  bool skip_completed = false;
};
BOOST_DESCRIBE_STRUCT(SubmitParameters, (), (experiments, skip_completed))

}  // namespace

Task<json::value> handle_submit(Request& request) {
  auto parameters = request.as<SubmitParameters>();
  auto files = co_await request.backend.checker.check_all(std::move(parameters.experiments), request.caller(),
                                                          request.notifier(), Purpose::run, parameters.skip_completed);
  std::vector<std::string> skipped;
  for (const CheckedFile& file : files) {
    if (!file.completed_as.empty()) skipped.push_back(file.file);
  }
  std::erase_if(files, [](const CheckedFile& file) { return !file.completed_as.empty(); });
  json::value result = co_await request.enqueue(std::move(files));
  if (parameters.skip_completed) result.as_object()["skipped"] = encode(skipped);
  co_return result;
}

}  // namespace engine
