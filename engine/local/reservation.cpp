#include "local/reservation.hpp"

#include "runs/attempt.hpp"
#include "runs/micro_batch.hpp"
#include "scheduler/growth.hpp"
#include "scheduler/out_of_memory.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// A run that outgrows its reservation this often without asking is taken to be leaking.
constexpr int growths_of_a_leak = 3;
// A neighbour that left less long ago may have been why a run ran out.
constexpr Seconds time_to_exit{60};

}  // namespace

Reservation::Reservation(const Means& means, RunPtr run, const scheduler::Placement& placement)
    : Reservation(means, std::move(run), placement.devices) {
  const auto known = means.footprints.measured(run_->spec.footprint_key, device_.model);
  measurement_ = {.is_awaited = placement.measuring};
  if (on_gpu())
    measurement_.context = scheduler::context_in(placement.reserved.device, known ? known->context : Bytes());
  memory().reserved = placement.reserved;
  memory().enforcement = run_->spec.abilities.counts_memory ? "allocator" : "sampling";
}

Reservation::Reservation(const Means& means, RunPtr run, const std::vector<size_t>& devices)
    : means_(means),
      run_(std::move(run)),
      device_(means.ledger.inventory.devices[devices.front()]),
      deadline_(means.loop),
      measurement_(memory().measurement),
      is_choosing_(is_choosing_micro_batch(*run_)) {
  for (const size_t index : devices) devices_.push_back(means.ledger.inventory.devices[index]);
  const auto known = means.footprints.measured(run_->spec.footprint_key, device_.model);
  if (known && !known->peak.device.is_zero()) remembered_ = known->peak;
  // A neighbour may come and go between two samples.
  if (!is_alone()) shared_at_ = means.loop.now();
  for (const auto& [id, other] : means.ledger.reservations) {
    if (other->device_.name == device_.name) other->shared_at_ = means.loop.now();
  }
  most_external_ = means.ledger.external_on(device_).bytes;
}

std::vector<std::string> Reservation::devices() const {
  std::vector<std::string> names;
  names.reserve(devices_.size());
  for (const Device& device : devices_) names.push_back(device.name);
  return names;
}

std::string Reservation::description() const {
  return fmt("on {}, with {}{}", join(devices(), ", "), human(memory().reserved.device),
             measurement_.is_awaited ? " in which to be measured" : "");
}

std::shared_ptr<Worker> Reservation::launch(wire::Job job, WorkerEvents events) {
  job.plugin_files = means_.plugins.files_for(run_->spec);
  job.limit = limit();
  job.was_measured = remembered_.has_value();
  job.is_choosing = is_choosing_;
  job.capacity = {run_->resources.memory.value_or(device_.budget),
                  run_->resources.host_memory.value_or(means_.ledger.inventory.host_budget)};
  // By UUID, since CUDA numbers cards differently from NVML.
  std::vector<std::string> uuids;
  for (const Device& device : devices_) {
    job.devices.push_back({device.name, device.is_gpu()});
    if (device.card) uuids.push_back(device.card->uuid);
  }
  job.environment.insert(run_->environment->begin(), run_->environment->end());
  job.environment["CUDA_VISIBLE_DEVICES"] = join(uuids, ",");
  return means_.launcher.launch(means_.plugins.preload_of(model_build(run_->spec)), job, std::move(events));
}

std::shared_ptr<Worker> Reservation::adopt(WorkerEvents events) {
  if (measurement_.is_done) peak_ = memory().peak;
  was_adopted_ = true;
  // Who was beside it is no longer known.
  shared_at_ = means_.loop.now();
  if (measurement_.is_awaited) limit_measuring();
  return means_.launcher.adopt(run_->record, std::move(events));
}

void Reservation::on(const wire::Rejoined& rejoined) {
  // Its last change of size may never have been stored.
  resize({rejoined.limit + measurement_.context, memory().reserved.host});
}

void Reservation::send(const wire::ToWorker& message) const {
  if (run_->attempt) run_->attempt->send(message);
}

Task<> Reservation::with_fresh_sample(std::shared_ptr<Attempt> attempt, std::function<void(const Sample&)> then) {
  const Sample sample = co_await means_.monitor.sample(run_);
  if (!attempt->has_exited()) then(sample);
}

void Reservation::resize(Footprint reserved) {
  memory().reserved = reserved;
  send(wire::Limit{limit()});
  means_.runs.save(run_);
}

void Reservation::describe_in(scheduler::Holding& holding) const {
  // With no reading yet, there is no telling how little it needs.
  if (measurement_.is_awaited)
    holding.measuring =
        on_gpu() && peak_.device.is_zero() ? memory().reserved : scheduler::with_margin(peak_ * 2, on_gpu());
  holding.exclusive = holding.exclusive || measurement_.is_unreadable;
}

std::optional<Bytes> Reservation::held_on_card() const {
  return measurement_.is_done && run_->spec.abilities.counts_memory ? std::optional(held_ + measurement_.context)
                                                                    : std::nullopt;
}

void Reservation::on_started(int pid) {
  run_->record.process = ProcessRecord{pid, means_.machine.birth_of(pid)};
  if (measurement_.is_awaited) limit_measuring();
}

void Reservation::limit_measuring() {
  deadline_.set(means_.config.measure_deadline, [this] {
    if (peak_.device.is_zero()) {
      limit_measuring();
      return;
    }
    means_.runs.note(
        *run_, "measured",
        fmt("Its first steps are slow. It keeps twice its peak so far, {}, until they are over.", human(peak_.device)));
    settle_at(peak_ * 2);
  });
}

void Reservation::note_peak(Footprint seen) {
  peak_ = larger_of(peak_, seen);
  memory().peak = larger_of(memory().peak, seen);
}

void Reservation::on(const wire::Progress& progress) {
  held_ = progress.held;
  const int others = static_cast<int>(means_.ledger.reservations.size()) - 1;
  if (std::exchange(neighbours_told_, others) != others) send(wire::Neighbours{others});
  if (!progress.peak.is_zero()) note_peak({progress.peak + measurement_.context, {}});
}

bool Reservation::cover(Footprint need) {
  const Footprint& reserved = memory().reserved;
  // A figure in the experiment is a promise in both directions.
  if (run_->resources.memory && need.device > reserved.device) return false;
  if (run_->resources.host_memory && need.host > reserved.host) return false;
  Footprint wanted = scheduler::with_margin(need, on_gpu());
  if (need.device <= reserved.device) wanted.device = {};
  if (need.host <= reserved.host) wanted.host = {};
  return wanted == Footprint{} || means_.ledger.grow(run_->record.id, need, wanted);
}

void Reservation::on(const wire::Grow& grow) {
  const auto answer = [this, grow](const Sample& sample) {
    measurement_.context = std::min(measurement_.context, sample.gpu.value_or(measurement_.context));
    cover({grow.bytes + measurement_.context, {}});
    send(wire::Limit{limit(), true});
  };
  // The context that it assumed may be too large, so it looks before it refuses.
  if (on_gpu() && !measurement_.is_done && !cover({grow.bytes + measurement_.context, {}})) {
    means_.loop.spawn(with_fresh_sample(run_->attempt, answer));
  } else {
    answer({});
  }
}

void Reservation::on(const wire::Measured& measured) {
  const auto settle = [this, measured](const Sample& sample) {
    on_measured(measured, sample);
    if ((on_gpu() || is_choosing_) && !measured.is_repeated) send(wire::Limit{limit(), true});
  };
  if (on_gpu()) {
    means_.loop.spawn(with_fresh_sample(run_->attempt, settle));
  } else {
    settle({});
  }
}

void Reservation::settle_at(Footprint peak) {
  measurement_.is_awaited = false;
  deadline_.cancel();
  const Footprint expected = larger_of(peak, means_.footprints.to_be_safe(*run_, device_.model));
  Footprint wanted = larger_of(scheduler::with_margin(expected, on_gpu()), memory().wanted);
  if (run_->resources.memory || measurement_.is_unreadable) wanted.device = memory().reserved.device;
  if (run_->resources.host_memory) wanted.host = memory().reserved.host;
  if (!on_gpu()) wanted.host = {};
  resize(smaller_of(wanted, memory().reserved));
  if (wanted != memory().reserved) means_.ledger.grow(run_->record.id, smaller_of(peak, wanted), wanted);
}

bool Reservation::insist_on_headroom() {
  // A peak creeps up a little after the first steps, when it is too late to choose again.
  with_headroom_ = {peak_.device + std::max(peak_.device * 0.01, mebibytes(2)), {}};
  if (cover(with_headroom_)) return true;
  run_->attempt->evict({with_headroom_.device - memory().reserved.device, {}});
  return false;
}

void Reservation::on_measured(const wire::Measured& measured, const Sample& sample) {
  Footprint footprint{measured.peak, {}};
  held_ = measured.held;
  if (on_gpu()) {
    const bool counted = run_->spec.abilities.counts_memory;
    measurement_.is_unreadable = !counted && !sample.gpu;
    if (const Bytes seen = sample.gpu.value_or(Bytes()); counted && seen > measured.held) {
      // One that says this again has trained on since, and may have grown.
      measurement_.context =
          measured.is_repeated ? std::min(measurement_.context, seen - measured.held) : seen - measured.held;
    }
    footprint = {counted ? measured.peak + measurement_.context : sample.gpu.value_or(Bytes()), measured.process_peak};
    // Peaks so far were reckoned with a context that was only assumed.
    if (counted) peak_.device = {};
    if (counted && run_->record.attempts == 1) memory().peak.device = {};
  }
  note_peak(footprint);
  if (is_choosing_ && !insist_on_headroom()) return;
  measurement_.is_done = true;
  memory().measured = peak_;
  means_.footprints.remember(*run_, device_.model, {peak_, measurement_.context});
  settle_at(means_.footprints.measured(run_->spec.footprint_key, device_.model).value_or(KnownFootprint{peak_}).peak);
  means_.runs.note(*run_, "measured",
                   measurement_.is_unreadable
                       ? fmt("The driver does not say what it holds, so it has {} to itself.", device_.name)
                       : fmt("It takes {}, and keeps {} on {}.", human(peak_.device), human(memory().reserved.device),
                             device_.name));
}

bool Reservation::is_alone() const {
  const auto is_beside_it = [&](const auto& entry) {
    const RunRecord& other = entry.second->record;
    return (other.process || other.state == State::running) && other.id != run_->record.id &&
           std::ranges::count(other.devices, device_.name) > 0;
  };
  return !means_.ledger.external_on(device_).present && std::ranges::none_of(means_.runs.active(), is_beside_it);
}

bool Reservation::could_be_given(Footprint excess) const {
  const Footprint need{run_->record.memory.reserved.device + excess.device,
                       run_->record.memory.reserved.host + excess.host};
  return need.device <= run_->resources.memory.value_or(device_.budget) &&
         need.host <= run_->resources.host_memory.value_or(means_.ledger.inventory.host_budget);
}

Footprint Reservation::observe(const Sample& sample) {
  const Bytes on_card = sample.gpu.value_or(held_on_card().value_or(Bytes()));
  const Footprint seen =
      on_gpu() ? Footprint{on_card, sample.process} : Footprint{sample.process * (1.0 / run_->resources.replicas), {}};
  note_peak(seen);
  last_seen_ = seen;
  if (!is_alone()) shared_at_ = means_.loop.now();
  most_external_ = std::max(most_external_, means_.ledger.external_on(device_).bytes);
  if (larger_of(memory().reserved, seen) == memory().reserved) return {};
  if (measurement_.is_done) ++unannounced_growths_;
  if (cover(seen)) return {};
  return {seen.device - memory().reserved.device, seen.host - memory().reserved.host};
}

void Reservation::close(bool healthy) {
  deadline_.cancel();
  if (healthy && !memory().measured && run_->record.step > 0) memory().measured = remembered_;
  if (healthy && measurement_.is_done && run_->record.warning.empty() && unannounced_growths_ < growths_of_a_leak)
    means_.footprints.remember(
        *run_, device_.model,
        {.peak = peak_, .context = measurement_.context, .is_whole = run_->attempt->has_finished()});
}

AttemptOutcome Reservation::after_running_out(const std::optional<wire::Shortage>& shortage) {
  MemoryRecord& record = memory();
  const bool on_host = on_gpu() && (shortage ? shortage->on_host : evicted_for_host_);
  const auto part = on_host ? &Footprint::host : &Footprint::device;
  const scheduler::Snapshot now = means_.ledger.snapshot();
  Bytes had = reserved_at_eviction_.value_or(record.reserved).*part;
  // Nothing holds a script to its reservation, so one that ran out alone has had the whole device.
  const bool was_alone = is_alone() && (!shared_at_ || means_.loop.now() - *shared_at_ > time_to_exit);
  if (shortage && !on_host && was_alone && !run_->spec.abilities.counts_memory)
    had = run_->resources.memory.value_or(device_.budget);
  // What another program has taken was never really its to have, even if that has left again.
  if (const auto index = means_.ledger.inventory.index_of(device_.name); index && on_gpu() && !on_host) {
    had = std::min(had, device_.budget - std::max(now.devices[*index].held_by_others,
                                                  most_external_ - (device_.total - device_.budget)));
  }
  Bytes needed = larger_of(peak_, with_headroom_).*part;
  if (shortage && !shortage->needed.is_zero())
    needed = std::max(needed, shortage->needed + (on_host ? Bytes() : measurement_.context));
  const std::string what = needed > had
                               ? fmt("It needed {}{}", human(needed), on_host ? " of host memory" : "")
                               : fmt("It ran out of {}memory with {} reserved", on_host ? "host " : "", human(had));

  // Other programs are always on the host, and may go back to the least that they have held.
  const Bytes on_the_host =
      std::min(now.host_budget, means_.ledger.inventory.host_total - means_.ledger.least_external_on_host);
  scheduler::Shortfall shortfall{had, needed, on_host ? run_->resources.host_memory : run_->resources.memory,
                                 on_host ? on_the_host : Bytes()};
  std::string roomiest = "the host";
  for (const size_t index : on_host ? std::vector<size_t>{} : means_.ledger.options_of(run_->spec, run_->resources)) {
    const Bytes room = scheduler::most_by_waiting(now.devices[index], on_the_host);
    if (room > shortfall.most) std::tie(shortfall.most, roomiest) = std::tie(room, now.devices[index].name);
  }
  const Bytes most = shortfall.most;
  // Another program may have come and gone while there was no supervisor to see it.
  if (was_adopted_ && !shortfall.fixed) shortfall.had = std::min(had, most * 0.9);
  switch (scheduler::verdict_on(shortfall)) {
    case scheduler::Verdict::over_fixed_size:
      return {Transition::fail, Reason::out_of_memory,
              fmt("{}, and resources.{} gives it {}. Raise that, or remove it to have the run measured.", what,
                  on_host ? "host_memory" : "memory", human(shortfall.fixed.value_or(had)))};
    case scheduler::Verdict::cannot_fit:
      return {Transition::fail, Reason::out_of_memory, fmt("{}, and {} has {} in all.", what, roomiest, human(most))};
    case scheduler::Verdict::try_again: break;
  }
  record.needed.*part = std::min(most, std::max(needed, had + mebibytes(1)));
  record.wanted.*part = scheduler::next_request(shortfall, record.wanted.*part, true);
  return {Transition::requeue, Reason::waiting_for_memory,
          fmt("{}, and there was no more room on {}. It will {} with {}.", what, device_.name,
              run_->spec.abilities.saves ? "resume" : "start again from the beginning",
              human(std::min(most, record.wanted.*part)))};
}

}  // namespace engine
