#include "protocol/control.hpp"

#include "text/codec.hpp"

namespace engine::control {
namespace {

json::value or_null(Bytes bytes) { return bytes.is_zero() ? json::value() : encode(bytes); }
json::value or_null(const std::string& text) { return text.empty() ? json::value() : encode(text); }

json::object public_memory(const MemoryRecord& memory) {
  const Footprint measured = memory.measured.value_or(Footprint{});
  json::object result{{"measured", or_null(measured.device)},
                      {"reserved", or_null(memory.reserved.device)},
                      {"peak", or_null(memory.peak.device)},
                      {"enforcement", or_null(memory.enforcement)},
                      {"has_left_card", memory.measurement.is_absent}};
  if (!memory.reserved.host.is_zero()) {
    result["host"] = {{"measured", or_null(measured.host)},
                      {"reserved", or_null(memory.reserved.host)},
                      {"peak", or_null(memory.peak.host)}};
  }
  return result;
}

json::array ids_of(const Prerequisites& prerequisites) {
  json::array ids;
  for (const Prerequisite& one : prerequisites.all) ids.emplace_back(one.id);
  return ids;
}

/// The way to the nearer of its two ends, from 0 to 1.
std::optional<double> share_done(const RunRecord& run) {
  const auto ratio = [](int64_t part, int64_t whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
  };
  const double by_steps = ratio(run.step, run.max_steps.value_or(0));
  if (run.epochs <= 0 || run.epochs >= unlimited_epochs)
    return run.max_steps ? std::optional(std::min(by_steps, 1.0)) : std::nullopt;
  const double epochs_done = static_cast<double>(run.epoch) + ratio(run.batch, run.steps_per_epoch);
  return std::min(std::max(by_steps, epochs_done / static_cast<double>(run.epochs)), 1.0);
}

}  // namespace

json::object to_public(const RunRecord& run) {
  json::value best;
  if (run.best) best = {{"epoch", run.best->epoch}, {"step", run.best->step}, {"metrics", run.best->metrics}};
  json::value job;
  if (run.job.number > 0) job = {{"job", or_null(run.job.id)}, {"node", or_null(run.job.node)}};
  return {{"id", number(run.id)},
          {"kind", run.kind},
          {"name", run.name},
          {"tags", encode(run.tags)},
          {"note", run.note},
          {"project", or_null(run.project)},
          {"after", ids_of(run.prerequisites)},
          {"blocked", run.state == State::queued ? encode(run.prerequisites.blocked_by) : json::value()},
          {"cleaned", run.is_cleaned},
          {"sweep", or_null(run.sweep ? label(*run.sweep) : "")},
          {"state", label(run.state)},
          {"reason", run.reason.word()},
          {"message", run.message},
          {"warning", or_null(run.warning)},
          {"pid", run.process ? json::value(run.process->pid) : json::value()},
          {"devices", encode(run.devices)},
          {"slurm", job},
          {"epoch", run.epoch},
          {"epochs", run.epochs},
          {"step", run.step},
          {"batch", run.batch},
          {"steps_per_epoch", run.steps_per_epoch},
          {"step_time", run.step_time.count()},
          {"progress", encode(share_done(run))},
          {"attempts", run.attempts},
          {"killed", run.was_killed},
          {"can_resume", run.can_resume},
          {"attached", encode(run.attached)},
          {"program_start", run.program_start},
          {"params", run.params},
          {"point", run.sweep ? json::value(run.trial.point) : json::value()},
          {"seed", encode(run.trial.seed)},
          {"metrics", run.metrics},
          {"extra_reports", run.extra_reports},
          {"logged", run.logged},
          {"summary", run.summary},
          {"monitor", or_null(run.monitor)},
          {"mode", or_null(run.mode)},
          {"best", best},
          {"weights_epoch", encode(run.weights_epoch)},
          {"memory", public_memory(run.memory)},
          {"compute", encode(run.compute)},
          {"seconds", run.seconds.count()},
          {"submitted_at", run.submitted_at},
          {"started_at", encode(run.started_at)},
          {"ended_at", encode(run.ended_at)},
          {"dir", run.dir},
          {"workdir", or_null(run.workdir)}};
}

json::object to_public(const SweepRecord& sweep) {
  const bool is_waiting = sweep.state == State::running && sweep.prerequisites.are_awaited;
  return {{"id", label(sweep.id)},
          {"name", sweep.name},
          {"tags", encode(sweep.tags)},
          {"note", sweep.note},
          {"after", ids_of(sweep.prerequisites)},
          {"blocked", is_waiting ? encode(sweep.prerequisites.blocked_by) : json::value()},
          {"state", label(is_waiting ? State::queued : sweep.state)},
          {"reason", sweep.reason.word()},
          {"message", sweep.message},
          {"settings", sweep.settings},
          {"trials", {{"planned", encode(sweep.points_planned)}, {"made", sweep.points_made}}},
          {"seconds", sweep.seconds.count()},
          {"submitted_at", sweep.submitted_at},
          {"ended_at", encode(sweep.ended_at)}};
}

json::object to_public(const EpochRecord& epoch) {
  json::object result{{"epoch", epoch.epoch}, {"step", epoch.step}, {"seconds", epoch.seconds.count()}};
  for (const auto& [name, value] : epoch.metrics) result.emplace(name, value);
  return result;
}

json::array to_public(const std::vector<Change>& changes) {
  json::array all;
  for (const Change& change : changes)
    all.push_back({{"key", change.key},
                   {"value", change.value},
                   {"step", change.at ? json::value(change.at->step) : json::value()}});
  return all;
}

json::object to_public(const StepRecord& row) {
  json::object result{{"step", row.step}};
  result.insert(row.metrics.begin(), row.metrics.end());
  return result;
}

}  // namespace engine::control
