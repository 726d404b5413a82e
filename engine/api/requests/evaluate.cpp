#include "api/request.hpp"

namespace engine {
namespace {

struct EvaluateParameters {
  std::vector<Document> experiments;
  std::vector<std::string> targets;
  std::string weights;
  std::vector<std::string> set;
  std::string data;
};
BOOST_DESCRIBE_STRUCT(EvaluateParameters, (), (experiments, targets, weights, set, data))

}  // namespace

Task<json::value> handle_evaluate(Request& request) {
  auto parameters = request.as<EvaluateParameters>();
  const InferenceOrder order{{parameters.data},  std::move(parameters.experiments),
                             parameters.targets, request.places(),
                             parameters.weights, parameters.set};
  auto files = co_await request.backend.checker.check_inference(order, request.caller(), request.notifier());
  co_return co_await request.enqueue(std::move(files));
}

}  // namespace engine
