#include "worker/inputs.hpp"

#include "os/resources.hpp"
#include "run/folder.hpp"
#include "worker/initial_weights.hpp"

namespace engine {
namespace {

/// What the run that wrote `weights` learnt from its data. Callbacks save weights in folders inside a run's.
std::optional<KeptRecipe> recipe_beside(const fs::path& weights) {
  if (weights.empty()) return std::nullopt;
  const fs::path folder = weights.parent_path();
  const bool is_inside_a_run = !fs::exists(folder / folder::recipe) && fs::exists(folder.parent_path() / folder::lock);
  return read_recipe(is_inside_a_run ? folder.parent_path() : folder);
}

}  // namespace

fs::path initial_weights(const json::value& experiment) {
  return text_of(member(member(experiment, "init"), "weights"));
}

void open_inputs(const wire::Job& job, Host& host, const Model& model) {
  const fs::path weights = initial_weights(host.experiment());
  const bool is_check = job.kind == wire::JobKind::check;
  if (is_check && !weights.empty()) {
    open_weights(weights);
    host.depend_on_file(weights);
  }
  if (!model.uses_data()) return;
  Dataset& data = host.add_data();
  const auto own = is_check ? std::nullopt : read_recipe(job.run_dir);
  const auto origin = own ? own : recipe_beside(weights);
  if (!job.inference) {
    data.open_to_train(own, origin);
  } else if (job.inference->predicts()) {
    data.open_to_predict(origin, job.inference->data);
  } else {
    data.open_to_evaluate(origin, job.inference->data);
  }
  // The pages of a source that it has just decoded are no part of the run's footprint.
  forget_memory_peak();
  for (const auto& warning : data.warnings()) host.record_event("warning", warning);
}

}  // namespace engine
