#include "operations/profiling.hpp"

#include "runs/attempt.hpp"
#include "scheduler/batch_search.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr int most_probes = 16;

struct Probe {
  int64_t batch = 0;  ///< the rows in memory at once, on all its devices together
  bool fits = false;
  std::string message;
  Bytes footprint;
  Seconds step_time{};
  MemoryProfile profile;

  Bytes kind(const char* name) const { return profile.kinds.contains(name) ? profile.kinds.at(name) : Bytes(); }
  Bytes peak_in_use() const {
    Bytes peak;
    for (const auto& [phase, bytes] : profile.phases) peak = std::max(peak, bytes);
    return peak;
  }
  Bytes for_weights() const { return kind("parameters") + kind("gradients") + kind("optimizer_state"); }
  Bytes for_rows() const { return std::max(kind("activations"), peak_in_use() - for_weights()); }
};

class Prober {
 public:
  Prober(const Profiling& means, CheckedFile file) : means_(means), file_(std::move(file)) {
    document_ = {file_.file, file_.spec.experiment};
    document_.tree["callbacks"].emplace_array();
    document_.tree["runs_dir"] = means_.folder.string();
    fit().erase("max_steps");
    fit()["epochs"] = std::max<int64_t>(decoded<int64_t>(fit().at("epochs")), 3);

    const Resources resources = resources_of(document_.tree);
    const scheduler::Snapshot now = means_.ledger.snapshot();
    const auto room_on = [&](size_t index) {
      const Bytes room = now.devices[index].budget - now.devices[index].held_by_others;
      return now.devices[index].is_gpu ? room : std::min(room, now.host_budget - now.host_held_by_others);
    };
    std::vector<size_t> roomiest = means_.ledger.options_of(file_.spec, resources);
    std::ranges::stable_sort(roomiest, std::greater{}, room_on);
    roomiest.resize(static_cast<size_t>(resources.replicas));
    for (const size_t index : roomiest) devices.push_back(now.devices[index].name);
    capacity = resources.memory.value_or(room_on(roomiest.back()));
    document_.assign("resources.device", encode(devices), {});
  }

  json::object& fit() { return document_.tree.at("fit").as_object(); }

  int64_t training_rows() const {
    for (const auto& [name, shape] : file_.data_shapes.as_object()) {
      if (name.starts_with("train.")) return decoded<int64_t>(shape.at(0));
    }
    return 1'000'000'000;
  }

  Task<Probe> run() {
    RunSpec spec = make_spec(document_, file_.plugins, file_.descriptions, file_.data_shapes, file_.spec.submitter);
    spec.is_probe = true;
    spec.footprint_key = "probe";
    const auto environment = std::make_shared<const Environment>(means_.environment);
    const RunPtr run = co_await means_.runs.create(std::move(spec), environment, ++means_.runs.last_submission);
    means_.notify(fmt("Taking three steps at batch {}{}.", decoded<int64_t>(fit().at("batch_size")),
                      member(fit(), "recompute") == json::value(true) ? ", recomputing" : ""));
    means_.runs.add(run);
    co_await until_settled(run);
    const RunRecord record = run->record;
    if (!run->removed) means_.runs.remove(run);
    co_await means_.runs.remove_folder(record);
    if (record.state != State::completed && record.reason != Reason::out_of_memory)
      throw std::runtime_error(fmt("{}: its trial run is {}. {}", file_.file, label(record.state), record.message));

    int64_t batch = decoded<int64_t>(value_at(run->spec.experiment, "fit.batch_size"));
    if (const auto* micro = value_at(run->spec.experiment, "fit.micro_batch_size").if_int64())
      batch = std::min(batch, *micro * run->resources.replicas);
    co_return Probe{
        batch,       record.state == State::completed, record.message, record.memory.peak.device, record.step_time,
        run->profile};
  }

  std::vector<std::string> devices;
  Bytes capacity;

 private:
  Task<> until_settled(RunPtr run) {
    // Nothing tells of a client that has left, so this looks.
    for (AnyReason told; !run->is_settled(); co_await means_.loop.sleep(Seconds(0.02))) {
      const RunRecord& record = run->record;
      const bool is_waiting = record.state == State::queued && !record.message.empty();
      if (is_waiting && std::exchange(told, record.reason) != record.reason) means_.notify(record.message);
      if (!means_.is_abandoned()) continue;
      if (run->attempt) {
        run->attempt->ask_to_stop({StopCause::Kind::stop, Reason::user, ""});
        run->attempt->kill("Nobody is waiting for it.");
      } else if (record.state == State::queued) {
        means_.runs.move(run, Transition::stop, Reason::user, "");
      }
    }
  }

  const Profiling& means_;
  CheckedFile file_;
  Document document_;
};

json::object public_profile(const Probe& probe) {
  json::object phases;
  for (const char* name : {"loading", "forward", "backward", "optimizer", "validation"}) {
    if (probe.profile.phases.contains(name)) phases[name] = encode(probe.profile.phases.at(name));
  }
  json::object kinds;
  for (const char* name : {"parameters", "gradients", "optimizer_state", "activations"}) {
    if (probe.profile.kinds.contains(name)) kinds[name] = encode(probe.kind(name));
  }
  if (probe.fits && !kinds.empty()) {
    kinds["temporaries"] = encode(probe.for_rows() - probe.kind("activations"));
    kinds["overhead"] = encode(probe.footprint - probe.peak_in_use());
  }
  return {{"batch_size", probe.batch}, {"is_whole", probe.fits}, {"peak", encode(probe.footprint)},
          {"phases", phases},          {"kinds", kinds},         {"layers", encode(probe.profile.layers)}};
}

}  // namespace

Task<json::value> profile(Profiling profiling, CheckedFile file) {
  require_this_machine(file, "memory");
  json::object result{{"file", file.file}, {"name", file.name()}};
  Prober prober(profiling, std::move(file));
  result["batch_size"] = prober.fit().at("batch_size");
  const Probe asked = co_await prober.run();

  // Only a model that says where its memory goes is known to heed fit.batch_size.
  const bool has_batches = !asked.profile.phases.empty();
  scheduler::BatchSearch search(prober.capacity, prober.training_rows());
  Probe shown = asked;
  Probe latest = asked;
  prober.fit().erase("micro_batch_size");
  for (int probes = 1; has_batches; ++probes) {
    if (latest.fits) {
      search.note_fit(latest.batch, {latest.footprint, latest.for_rows(), latest.step_time});
    } else {
      search.note_failure(latest.batch);
    }
    if (!asked.fits && (!shown.fits || (latest.fits && latest.batch > shown.batch))) shown = latest;
    const auto next = search.next();
    if (!next || probes == most_probes) break;
    prober.fit()["batch_size"] = *next;
    latest = co_await prober.run();
  }
  const auto [largest, was_run] = search.answer();
  json::value recomputing;
  if (has_batches && largest == 0 && member(prober.fit(), "recompute") == json::value(false)) {
    prober.fit()["recompute"] = true;
    const Probe lean = co_await prober.run();
    if (lean.fits) recomputing = encode(lean.footprint);
  }

  result["devices"] = encode(prober.devices);
  result["capacity"] = encode(prober.capacity);
  result["fits"] = asked.fits;
  result["message"] = asked.message;
  result["peak"] = asked.fits    ? encode(asked.footprint)
                   : largest > 0 ? encode(search.estimate(asked.batch))
                                 : json::value();
  result["largest_batch_size"] = has_batches ? json::value(largest) : json::value();
  result["largest_was_run"] = has_batches && was_run;
  result["largest_is_all_rows"] = largest >= prober.training_rows();
  result["peak_recomputing"] = recomputing;
  result["profile"] = public_profile(shown);
  co_return result;
}

}  // namespace engine
