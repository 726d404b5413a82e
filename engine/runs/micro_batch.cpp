#include "runs/micro_batch.hpp"

#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

const json::value& micro_batch_size(const Run& run) { return value_at(run.spec.experiment, "fit.micro_batch_size"); }

int64_t rows_at_once(const Run& run) {
  if (const auto* given = micro_batch_size(run).if_int64()) return *given;
  const int64_t replicas = run.resources.replicas;
  return (decoded<int64_t>(value_at(run.spec.experiment, "fit.batch_size")) + replicas - 1) / replicas;
}

}  // namespace

bool is_choosing_micro_batch(const Run& run) {
  return !run.record.memory.measured && (run.spec.chose_micro_batch || micro_batch_size(run) == "auto") &&
         rows_at_once(run) > 1;
}

std::string halve_micro_batch(Run& run) {
  const int64_t rows = rows_at_once(run);
  const int64_t half = (rows + 1) / 2;
  run.spec.experiment.at("fit").as_object()["micro_batch_size"] = half;
  run.spec.chose_micro_batch = true;
  run.spec.footprint_key += fmt("/{}", half);
  run.record.memory = {};
  run.record.step = run.record.batch = 0;
  return fmt("{} rows at once do not fit, so fit.micro_batch_size is now {}.", rows, half);
}

}  // namespace engine
