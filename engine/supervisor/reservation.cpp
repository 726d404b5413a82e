#include "supervisor/reservation.hpp"

#include "scheduler/growth.hpp"
#include "supervisor/supervisor.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// For a GPU context, until the driver says, or if it never does. Anything more shows up as held by others.
constexpr Bytes assumed_context = mebibytes(512);
// A run that outgrows its reservation this often without asking is taken to be leaking.
constexpr int growths_of_a_leak = 3;
constexpr Bytes a_display = gibibytes(1);
constexpr double next_time = 1.5;

}  // namespace

Reservation::Reservation(Supervisor& supervisor, RunPtr run, const scheduler::Placement& placement, Send send)
    : supervisor_(supervisor),
      run_(std::move(run)),
      device_(supervisor.inventory.devices[placement.devices.front()]),
      send_(std::move(send)),
      deadline_(supervisor.loop),
      measuring_(placement.measuring) {
  const auto known = supervisor.dispatcher.remembered(run_->spec.footprint_key, device_);
  if (known && !known->peak.device.is_zero()) remembered_ = known->peak;
  if (on_gpu()) {
    context_ = known && !known->context.is_zero() ? known->context
                                                  : std::min(assumed_context, placement.reserved.device * 0.5);
  }
  memory().reserved = placement.reserved;
  memory().enforcement = run_->spec.abilities.counts_memory ? "allocator" : "sampling";
}

void Reservation::resize(Footprint reserved) {
  memory().reserved = reserved;
  send_(wire::Limit{limit()});
  supervisor_.runs.save(run_);
}

void Reservation::describe_in(scheduler::Holding& holding) const {
  // With no reading yet, there is no telling how little it needs.
  if (measuring_)
    holding.measuring =
        on_gpu() && peak_.device.is_zero() ? memory().reserved : scheduler::with_margin(peak_ * 2, on_gpu());
  holding.exclusive = holding.exclusive || unreadable_;
}

std::optional<Bytes> Reservation::held_on_card() const {
  return measured_ && run_->spec.abilities.counts_memory ? std::optional(held_ + context_) : std::nullopt;
}

void Reservation::on_started() {
  if (!measuring_) return;
  deadline_.set(supervisor_.config.measure_deadline, [this] {
    if (peak_.device.is_zero()) {
      on_started();
      return;
    }
    supervisor_.runs.note(
        *run_, "measured",
        fmt("Its first steps are slow. It keeps twice its peak so far, {}, until they are over.", human(peak_.device)));
    settle_at(peak_ * 2);
  });
}

void Reservation::note_peak(Footprint seen) {
  peak_ = larger_of(peak_, seen);
  memory().peak = larger_of(memory().peak, seen);
}

void Reservation::on_progress(const wire::Progress& progress) {
  held_ = progress.held;
  if (!progress.peak.is_zero()) note_peak({progress.peak + context_, {}});
}

bool Reservation::cover(Footprint need) {
  const Footprint& reserved = memory().reserved;
  // A figure in the experiment is a promise in both directions.
  if (run_->resources.memory && need.device > reserved.device) return false;
  if (run_->resources.host_memory && need.host > reserved.host) return false;
  Footprint wanted = scheduler::with_margin(need, on_gpu());
  if (need.device <= reserved.device) wanted.device = {};
  if (need.host <= reserved.host) wanted.host = {};
  return wanted == Footprint{} || supervisor_.dispatcher.grow(*run_, need, wanted);
}

void Reservation::on_grow(Bytes bytes, const Sample& sample) {
  context_ = std::min(context_, sample.gpu.value_or(context_));
  cover({bytes + context_, {}});
  send_(wire::Limit{limit(), true});
}

void Reservation::settle_at(Footprint peak) {
  measuring_ = false;
  deadline_.cancel();
  Footprint wanted = larger_of(scheduler::with_margin(peak, on_gpu()), memory().wanted);
  if (run_->resources.memory || unreadable_) wanted.device = memory().reserved.device;
  if (run_->resources.host_memory) wanted.host = memory().reserved.host;
  if (!on_gpu()) wanted.host = {};
  resize(smaller_of(wanted, memory().reserved));
  if (wanted != memory().reserved) supervisor_.dispatcher.grow(*run_, smaller_of(peak, wanted), wanted);
}

void Reservation::on_measured(const wire::Measured& measured, const Sample& sample) {
  Footprint footprint{measured.peak, {}};
  held_ = measured.held;
  if (on_gpu()) {
    const bool counted = run_->spec.abilities.counts_memory;
    unreadable_ = !counted && !sample.gpu;
    if (const Bytes seen = sample.gpu.value_or(Bytes()); counted && seen > measured.held)
      context_ = seen - measured.held;
    footprint = {counted ? measured.peak + context_ : sample.gpu.value_or(Bytes()), measured.process_peak};
    // Peaks so far were reckoned with a context that was only assumed.
    if (counted) peak_.device = {};
    if (counted && run_->record.attempts == 1) memory().peak.device = {};
  }
  note_peak(footprint);
  measured_ = true;
  memory().measured = peak_;
  supervisor_.dispatcher.remember(*run_, device_, {peak_, context_});
  settle_at(supervisor_.dispatcher.remembered(run_->spec.footprint_key, device_).value_or(KnownFootprint{peak_}).peak);
  supervisor_.runs.note(*run_, "measured",
                        unreadable_
                            ? fmt("The driver does not say what it holds, so it has {} to itself.", device_.name)
                            : fmt("It takes {}, and keeps {} on {}.", human(peak_.device),
                                  human(memory().reserved.device), device_.name));
  if (on_gpu()) send_(wire::Limit{limit(), true});
}

Footprint Reservation::observe(const Sample& sample) {
  const Bytes on_card = sample.gpu.value_or(held_on_card().value_or(Bytes()));
  const Footprint seen =
      on_gpu() ? Footprint{on_card, sample.process} : Footprint{sample.process * (1.0 / run_->resources.replicas), {}};
  note_peak(seen);
  if (larger_of(memory().reserved, seen) == memory().reserved) return {};
  if (measured_) ++unannounced_growths_;
  if (cover(seen)) return {};
  return {seen.device - memory().reserved.device, seen.host - memory().reserved.host};
}

void Reservation::close(bool healthy) {
  deadline_.cancel();
  if (healthy && !memory().measured && run_->record.step > 0) memory().measured = remembered_;
  if (healthy && measured_ && run_->record.warning.empty() && unannounced_growths_ < growths_of_a_leak)
    supervisor_.dispatcher.remember(*run_, device_, {peak_, context_});
}

Ending Reservation::after_running_out(const std::optional<wire::Shortage>& shortage) {
  MemoryRecord& record = memory();
  const bool on_host = on_gpu() && (shortage ? shortage->on_host : evicted_for_host_);
  const auto part = on_host ? &Footprint::host : &Footprint::device;
  const scheduler::Snapshot now = supervisor_.dispatcher.snapshot();
  Bytes had = record.reserved.*part;
  // What a stranger has taken since was never really its to have.
  if (const auto index = supervisor_.inventory.index_of(device_.name); index && on_gpu() && !on_host) {
    had = std::min(had, device_.budget - now.devices[*index].held_by_others);
  }
  Bytes needed = peak_.*part;
  if (shortage && !shortage->needed.is_zero())
    needed = std::max(needed, shortage->needed + (on_host ? Bytes() : context_));
  const std::string what = needed > had
                               ? fmt("It needed {}{}", human(needed), on_host ? " of host memory" : "")
                               : fmt("It ran out of {}memory with {} reserved", on_host ? "host " : "", human(had));

  const auto& fixed = on_host ? run_->resources.host_memory : run_->resources.memory;
  if (fixed && (had >= *fixed || needed > *fixed)) {
    return {Transition::fail, "out_of_memory",
            fmt("{}, and resources.{} gives it {}. Raise that, or remove it to have the run measured.", what,
                on_host ? "host_memory" : "memory", human(*fixed))};
  }

  // The most that it could have by waiting. On a card, a stranger that holds a lot may leave, and a display's little
  // never does. On the host, strangers are always there, and may go back to the least that they have held.
  const Bytes on_the_host =
      std::min(now.host_budget, supervisor_.inventory.host_total - supervisor_.memory.fewest_strangers_on_host());
  Bytes most = on_host ? on_the_host : Bytes();
  std::string roomiest = "the host";
  for (const size_t index : on_host ? std::vector<size_t>{} : supervisor_.dispatcher.options_of(*run_)) {
    const scheduler::Device& device = now.devices[index];
    const Bytes staying =
        device.held_by_others > std::max(device.budget * 0.05, a_display) ? Bytes() : device.held_by_others;
    const Bytes room = device.is_gpu ? device.budget - staying : std::min(device.budget, on_the_host);
    if (room > most) std::tie(most, roomiest) = std::tie(room, device.name);
  }
  if (needed > most || had >= most * 0.99) {
    return {Transition::fail, "out_of_memory", fmt("{}, and {} has {} in all.", what, roomiest, human(most))};
  }
  record.needed.*part = std::min(most, std::max(needed, had + mebibytes(1)));
  record.wanted.*part = std::max(record.wanted.*part, std::max(needed * 1.05, had * next_time));
  return {Transition::requeue, "waiting_for_memory",
          fmt("{}, and there was no more room on {}. It will resume with {}.", what, device_.name,
              human(std::min(most, record.wanted.*part)))};
}

}  // namespace engine
