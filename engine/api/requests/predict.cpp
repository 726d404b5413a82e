#include "api/request.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

struct PredictParameters {
  std::vector<Document> experiments;
  std::vector<std::string> targets;
  std::string weights;
  std::vector<std::string> set;
  std::string data;
  std::string out;
  std::string output;
};
BOOST_DESCRIBE_STRUCT(PredictParameters, (), (experiments, targets, weights, set, data, out, output))

}  // namespace

Task<json::value> handle_predict(Request& request) {
  auto parameters = request.as<PredictParameters>();
  const fs::path out = parameters.out;
  const std::string extension = lowercase(out.extension().string());
  if (parameters.data.empty()) throw UsageError("--data is needed: what to predict from.");
  if (!out.is_absolute() || (extension != ".npy" && extension != ".csv") || fs::is_directory(out))
    throw UsageError(fmt("--out takes a file whose name ends in .npy or .csv, not '{}'.", parameters.out));
  const InferenceOrder order{{parameters.data, parameters.out, parameters.output},
                             std::move(parameters.experiments),
                             parameters.targets,
                             request.places(),
                             parameters.weights,
                             parameters.set};
  auto files = co_await request.backend.checker.check_inference(order, request.caller(), request.notifier());
  co_return co_await request.enqueue(std::move(files));
}

}  // namespace engine
