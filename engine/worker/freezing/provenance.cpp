#include "worker/freezing/provenance.hpp"

#include "data/error.hpp"
#include "worker/freezing/freeze.hpp"

namespace engine {

void report_provenance(const wire::Job& job, Host& host, SupervisorChannel& channel) {
  wire::Provenance actual;
  const json::object inputs = host.inputs();
  if (const auto* files = member(inputs, "files").if_object()) {
    for (const auto& [path, hash] : *files) {
      if (member(job.inputs, path) == hash) continue;
      const bool is_pinned = !job.data_pins.empty() && host.data() != nullptr && host.data()->hashes().contains(path);
      if (is_pinned && job.inputs.contains(path)) throw DataChanged(path);
      actual.inputs[path] = hash;
    }
  }
  if (job.code && works_in_place(*job.code, job.experiment)) {
    FrozenCode now = project::freeze(job.code->paths, job.experiment, false);
    if (now.hash != job.code->hash)
      host.record_event("warning", "The project's files have changed since this was submitted, and it runs in place.");
    actual.code = std::move(now);
  }
  if (actual.code || !actual.inputs.empty()) channel.send(actual);
}

}  // namespace engine
