#include "supervisor/last_resort.hpp"

#include "supervisor/run_folder.hpp"
#include "supervisor/supervisor.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {

Task<Ending> last_resort(Supervisor& supervisor, RunPtr run, Ending failure, std::string plugins_words) {
  RunSpec& spec = run->spec;
  json::object& fit = spec.experiment.at("fit").as_object();
  const json::value& given = member(fit, "micro_batch_size");
  const int64_t replicas = run->resources.replicas;
  const int64_t rows =
      given.is_int64() ? given.get_int64() : (decoded<int64_t>(fit.at("batch_size")) + replicas - 1) / replicas;
  // A run that was measured has shown that its steps fit, and has some other trouble.
  const bool may_halve =
      (given == "auto" || spec.chose_micro_batch) && rows > 1 && !run->record.memory.measured && run->record.step <= 3;
  if (!may_halve) {
    // Without the plugin's name.
    const size_t colon = plugins_words.find(": It ran out ");
    failure.message += " ";
    failure.message += colon != std::string::npos ? plugins_words.substr(colon + 2)
                                                  : "Try a smaller fit.batch_size, a smaller model or a larger device.";
    if (!spec.is_probe) failure.message += " `engine memory FILE` shows where it goes, and what batch would fit.";
    co_return failure;
  }
  const int64_t half = (rows + 1) / 2;
  fit["micro_batch_size"] = half;
  spec.chose_micro_batch = true;
  spec.footprint_key += fmt("/{}", half);
  run->record.memory = {};
  supervisor.runs.save_spec(*run);
  const RunRecord record = run->record;
  const RunSpec chosen = spec;
  co_await supervisor.loop.offload([&] {
    // An eviction may have saved a step or two at the size that did not fit, which the experiment would not repeat.
    remove_checkpoints(record);
    write_experiment(record, chosen);
  });
  co_return Ending{Transition::requeue, "waiting_for_memory",
                   fmt("{} rows at once do not fit, so fit.micro_batch_size is now {}.", rows, half)};
}

}  // namespace engine
