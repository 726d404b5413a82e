#include "slurm/allocation.hpp"

#include "runs/attempt.hpp"
#include "scheduler/out_of_memory.hpp"
#include "slurm/job_size.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// For a card whose size the driver does not say.
constexpr Bytes no_limit = gibibytes(1U << 20U);

}  // namespace

fs::path journal_of(const RunRecord& run) { return fs::path(run.dir) / fmt(".journal-{}", run.job.number); }

Allocation::Allocation(const Means& means, RunPtr run, Grant grant)
    : means_(means),
      run_(std::move(run)),
      grant_(std::move(grant)),
      model_(model_on_slurm(grant_.request.settings, on_gpu())),
      deadline_(means.loop),
      measurement_(memory().measurement) {
  if (run_->record.state != State::running) measurement_ = {};
  memory().reserved = of_host(grant_.request.memory);
  memory().enforcement = run_->spec.abilities.counts_memory ? "allocator" : "sampling";
  if (!on_gpu()) return;
  const Bytes card = grant_.arrival.card_memory;
  if (grant_.shards_a_gpu > 0) shard_ = Bytes(card.count() / static_cast<uint64_t>(grant_.shards_a_gpu));
  const Bytes granted = grant_.request.shards > 0 ? shard_ * grant_.request.shards : card;
  memory().reserved.device = std::min(granted, run_->resources.memory.value_or(granted));
  const auto known = means.footprints.measured(run_->spec.footprint_key, model_);
  if (!measurement_.is_done)
    measurement_.context = scheduler::context_in(memory().reserved.device, known ? known->context : Bytes());
}

Footprint Allocation::of_host(Bytes bytes) const {
  return on_gpu() ? Footprint{{}, bytes} : Footprint{bytes * (1.0 / run_->resources.replicas), {}};
}

Bytes Allocation::limit() const {
  return memory().reserved.device.is_zero() ? no_limit : memory().reserved.device - measurement_.context;
}

std::vector<std::string> Allocation::devices() const {
  const wire::Arrived& arrival = grant_.arrival;
  std::vector<std::string> names;
  for (size_t replica = 0; std::cmp_less(replica, run_->resources.replicas); ++replica) {
    const std::string card = replica < arrival.cards.size() ? arrival.cards[replica] : std::to_string(replica);
    names.push_back(fmt("{}/{}", arrival.node, on_gpu() ? "cuda:" + card : "cpu"));
  }
  return names;
}

std::string Allocation::description() const {
  const int shards = grant_.request.shards;
  const Bytes host = grant_.request.memory;
  return fmt("on {}, as Slurm job {}, with {} host memory{}", join(devices(), ", "), grant_.arrival.job,
             host.is_zero() ? "no limit on" : human(host) + " of",
             shards > 0 ? " and " + count_of(static_cast<size_t>(shards), "shard") : "");
}

std::shared_ptr<Worker> Allocation::launch(wire::Job job, WorkerEvents events) {
  job.limit = limit();
  job.capacity = larger_of(of_host(grant_.offer.most_memory), {on_gpu() ? grant_.arrival.card_memory : Bytes(), {}});
  if (job.capacity.device.is_zero()) job.capacity.device = no_limit;
  if (job.capacity.host.is_zero()) job.capacity.host = no_limit;
  for (const std::string& name : devices()) job.devices.push_back({name, on_gpu()});
  if (!on_gpu()) job.environment["CUDA_VISIBLE_DEVICES"] = "";
  job.plugin_files = PluginCopies{grant_.plugins}.files_for(run_->spec);

  job.journal = journal_of(run_->record);
  follow_job();
  grant_.job->begin(means_.plugins.preload_of(model_build(run_->spec)), job, std::move(events));
  return grant_.job;
}

std::shared_ptr<Worker> Allocation::adopt(WorkerEvents events) {
  if (measurement_.is_done) peak_ = memory().peak;
  follow_job();
  grant_.job->rejoin(journal_of(run_->record), run_->record.heard, std::move(events));
  return grant_.job;
}

void Allocation::follow_job() {
  grant_.job->on_pulse = [this](const wire::Pulse& pulse) { on_pulse(pulse); };
  grant_.job->on_lost = [this](Seconds wait) {
    run_->record.message = fmt("{} has fallen silent. In {} its worker is sure to have stopped.", grant_.arrival.node,
                               human(std::max(wait, Seconds(0))));
    means_.runs.note(*run_, "warning", run_->record.message);
    means_.runs.save(run_);
  };
  if (!measurement_.is_done) deadline_.set(means_.config.measure_deadline, [this] { let_siblings_start(); });
}

void Allocation::let_siblings_start() {
  // With no shard, so that they get whole cards.
  means_.footprints.guess_for_siblings(*run_, model_, {larger_of(peak_ * 2, of_host(grant_.request.memory))});
  means_.dispatcher.plan_soon();
}

void Allocation::note_peak(Footprint seen) {
  peak_ = larger_of(peak_, seen);
  memory().peak = larger_of(memory().peak, seen);
}

void Allocation::on_pulse(const wire::Pulse& pulse) {
  latest_ = pulse;
  const Footprint on_card{on_gpu() ? pulse.on_card.value_or(Bytes()) : Bytes(), {}};
  note_peak(larger_of(of_host(pulse.resident_peak), on_card));
  // Slurm does not enforce shards, and at some sites not --mem either.
  const Footprint held = larger_of(of_host(pulse.private_memory), on_card);
  Footprint excess{held.device - memory().reserved.device, held.host - memory().reserved.host};
  if (memory().reserved.device.is_zero()) excess.device = {};
  if (memory().reserved.host.is_zero()) excess.host = {};
  if (excess != Footprint{} && run_->attempt) run_->attempt->evict(excess);
}

void Allocation::on(const wire::Progress& progress) {
  if (on_gpu() && measurement_.is_done && !progress.peak.is_zero())
    note_peak({progress.peak + measurement_.context, {}});
}

void Allocation::on(const wire::Measured& measured) {
  if (on_gpu() && run_->spec.abilities.counts_memory) {
    if (const Bytes seen = latest_.on_card.value_or(Bytes()); seen > measured.held)
      measurement_.context = seen - measured.held;
    note_peak({measured.peak + measurement_.context, {}});
  }
  measurement_.is_done = true;
  deadline_.cancel();
  memory().measured = peak_;
  means_.footprints.remember(*run_, model_, known());
  means_.runs.note(
      *run_, "measured",
      fmt("Its resident size is {}{}.", human(latest_.resident_peak),
          on_gpu() && !peak_.device.is_zero() ? fmt(", and it takes {} of its card", human(peak_.device)) : ""));
  means_.runs.save(run_);
  if (on_gpu() && !measured.is_repeated) grant_.job->send(wire::Limit{limit(), true});
}

void Allocation::on(const wire::Grow&) { grant_.job->send(wire::Limit{limit(), true}); }

void Allocation::close(bool healthy) {
  deadline_.cancel();
  if (healthy && measurement_.is_done && run_->record.warning.empty())
    means_.footprints.remember(*run_, model_, known());
}

AttemptOutcome Allocation::after_running_out(const std::optional<wire::Shortage>& shortage) {
  const bool on_card = on_gpu() && (shortage ? !shortage->on_host : evicted_from_card_);
  const auto part = on_gpu() && !on_card ? &Footprint::host : &Footprint::device;
  const Bytes had = memory().reserved.*part;
  const Bytes needed =
      shortage && !shortage->needed.is_zero() ? shortage->needed + (on_card ? measurement_.context : Bytes()) : Bytes();
  const std::string what = fmt("It ran out of {} memory in its job's {}", on_card ? "GPU" : "host", human(had));
  const auto failure = [&](const std::string& why) {
    return AttemptOutcome{Transition::fail, Reason::out_of_memory, what + why};
  };

  if (had.is_zero())
    return {Transition::fail, Reason::out_of_memory, "It ran out of memory, with no limit but its node's."};
  const bool is_host_part = part == &Footprint::host;
  // Shards can always be given up for a whole card.
  const Bytes most = !on_card ? of_host(grant_.offer.most_memory).*part : grant_.request.shards > 0 ? no_limit : had;
  const scheduler::Shortfall shortfall{had, needed, is_host_part ? run_->resources.host_memory : run_->resources.memory,
                                       most};
  switch (scheduler::verdict_on(shortfall)) {
    case scheduler::Verdict::over_fixed_size:
      return failure(fmt(", which resources.{} sets. Raise that, or remove it to have the run measured.",
                         is_host_part ? "host_memory" : "memory"));
    case scheduler::Verdict::cannot_fit:
      return failure(on_card ? ", which is a whole card."
                             : fmt(", and the largest node of its partition has {}.", human(grant_.offer.most_memory)));
    case scheduler::Verdict::try_again: break;
  }
  memory().wanted.*part = scheduler::next_request(shortfall, memory().wanted.*part, false);
  return {Transition::requeue, Reason::waiting_for_memory,
          fmt("{}. Its next job asks for at least {}.", what, human(std::min(most, memory().wanted.*part)))};
}

}  // namespace engine
