#include "worker/inputs/inputs.hpp"

#include "os/resources.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"
#include "worker/abi/own_data.hpp"
#include "worker/inputs/initial_weights.hpp"

namespace engine {
namespace {

/// The folder of the run that wrote `weights`. Callbacks save weights in folders inside a run's.
fs::path origin_of(const fs::path& weights) {
  fs::path folder = weights.parent_path();
  if (weights.empty() || fs::exists(folder / folder::recipe) || keeps_own_data(folder)) return folder;
  return fs::exists(folder.parent_path() / folder::lock) ? folder.parent_path() : folder;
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
  if (!model.uses_data()) {
    if (job.inference && !model.infers_from_own_data()) {
      throw PluginFailure(ENGINE_INVALID,
                          fmt("'{}' cannot evaluate or predict: it reads its own data, or none, and lacks the SDK's "
                              "own_data extension.",
                              model.name()),
                          "model.plugin");
    }
    open_own_data(job, host, origin_of(weights));
    return;
  }
  Dataset& data = host.add_data(job.data_pins);
  const auto own = is_check ? std::nullopt : read_preprocessing(job.run_dir);
  const auto origin = own || weights.empty() ? own : read_preprocessing(origin_of(weights));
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
