#include "cli/submission/following.hpp"
#include "cli/submission/inference.hpp"
#include "experiment/key_checker.hpp"

namespace engine::cli {
namespace {

int predict(const Arguments& arguments) {
  json::object request = inference_request(arguments);
  request["out"] = absolute_path(arguments.one("--out"), std::filesystem::current_path());
  request["output"] = arguments.one("--output");
  return submit_and_follow("predict", std::move(request), arguments, nullptr);
}

}  // namespace

Verb predict_verb() {
  return {"predict", "Write a model's predictions to a file, as a run that can be stopped and resumed",
          inference_options(
              {{"--data", "What to predict from", Option::one, "PATH", true},
               {"--out", "The .npy or .csv file to write", Option::one, "FILE", true},
               {"--output", "Which of the model's outputs, such as logits or probabilities", Option::one, "NAME"}}),
          predict};
}

}  // namespace engine::cli
