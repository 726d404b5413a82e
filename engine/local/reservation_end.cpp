// What a reservation makes of its attempt's end.
#include "local/reservation.hpp"
#include "runs/attempt.hpp"
#include "scheduler/ledger.hpp"
#include "scheduler/out_of_memory.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// A run that outgrows its reservation this often without asking may be leaking.
constexpr int growths_of_a_leak = 3;
// A neighbour that left less long ago may have been why a run ran out.
constexpr Seconds time_to_exit{60};
// A run that is over this soon has spent about half of its time waiting for the disk and the supervisor.
constexpr Seconds too_short_to_measure{0.1};

}  // namespace

/// A cache grows too, but levels off.
bool Reservation::is_leaking() const {
  return rose_at_ > 0.9 * age() && (unannounced_growths_ >= growths_of_a_leak || !run_->record.warning.empty());
}

void Reservation::close(bool healthy) {
  deadline_.cancel();
  if (!healthy) return;
  if (!memory().measured && run_->record.step > 0) memory().measured = remembered_;
  if (measurement_.is_done && !is_leaking())
    // Nothing sampled it while it had no supervisor.
    means_.footprints.remember(*run_, device_.model, known(run_->attempt->has_finished() && !was_adopted_));
  if (!measurement_.is_done && !run_->attempt->has_finished()) return;
  ComputeShare share = compute_.measured();
  if (!share.cores && age() < too_short_to_measure) share.cores = 0.5 * run_->resources.threads;
  if (on_gpu() && !share.card)
    share.card = means_.footprints.compute(*run_, device_.model).card.value_or(scheduler::unreadable_card_share);
  means_.footprints.remember_compute(*run_, device_.model, share);
}

std::string Reservation::start_key() const { return script_.empty() ? model_build(run_->spec).hash : script_; }

AttemptOutcome Reservation::after_failing(AttemptOutcome outcome) {
  if (!on_gpu() || has_stepped_) return outcome;
  DeviceLedger& ledger = means_.ledger;
  const bool is_blamed = CardHealth::blames_card(outcome.message);
  const auto again = [&](const std::string& how) {
    means_.runs.note(*run_, "failed_to_start", outcome.message);
    return AttemptOutcome{Transition::requeue, Reason::retrying,
                          fmt("It could not start on {}, {}.", join(devices(), ", "), how)};
  };
  const auto is_taken = [&](const Device& device) {
    const ExternalUsage external = ledger.external_on(device);
    return external.mode == ComputeMode::exclusive && (external.present || !is_alone());
  };
  if (is_blamed && std::ranges::any_of(devices_, is_taken)) {
    if (measurement_.is_absent) note_missed_card();
    return again("which is in exclusive-process mode and was taken");
  }

  std::vector<std::string>& failed_on = run_->failed_on;
  if (!is_blamed && !failed_on.empty()) {
    ledger.health.take_back_strike(failed_on.back());
    return outcome;
  }
  const bool is_odd_one_out =
      age() < means_.config.measure_deadline && ledger.health.has_only_failed_on(device_.name, start_key());
  if (devices_.size() > 1 || (!is_blamed && !is_odd_one_out)) return outcome;

  const scheduler::Snapshot now = ledger.snapshot();
  const auto is_other = [&](const scheduler::Device& device) {
    return device.is_gpu && device.name != device_.name && device.closed.empty();
  };

  const bool has_another = std::ranges::any_of(ledger.options_of(run_->spec, run_->resources), [&](size_t index) {
    return is_other(now.devices[index]) && std::ranges::count(failed_on, now.devices[index].name) == 0;
  });
  if (!has_another) {
    // It has failed wherever it may go, so it is more likely the run's own fault.
    for (const std::string& card : std::exchange(failed_on, {})) ledger.health.take_back_strike(card);
    return outcome;
  }
  ledger.health.strike(device_.name, means_.loop.now());
  failed_on.push_back(device_.name);
  return again("and will try another card");
}

AttemptOutcome Reservation::after_running_out(const std::optional<wire::Shortage>& shortage) {
  MemoryRecord& record = memory();
  const bool on_host = on_gpu() && (shortage ? shortage->on_host : evicted_for_host_);
  const auto part = on_host ? &Footprint::host : &Footprint::device;
  const scheduler::Snapshot now = means_.ledger.snapshot();
  Bytes had = reserved_at_eviction_.value_or(record.reserved).*part;
  // Nothing holds a script to its reservation, so one that ran out alone has had the whole device.
  const bool was_alone = is_alone() && (!shared_at_ || means_.loop.now() - *shared_at_ > time_to_exit);
  if (((came_unasked_ && !measurement_.is_done) || (shortage && measurement_.is_absent)) && !on_host && !was_alone &&
      !run_->has_missed_card) {
    note_missed_card();
    return {Transition::requeue, Reason::waiting_for_memory,
            fmt("Others had {} by the time that it came to use it. It will {}, and keep the card this time.",
                device_.name, run_->spec.abilities.saves ? "resume" : "start again from the beginning")};
  }
  if (shortage && !on_host && was_alone && !run_->spec.abilities.counts_memory)
    had = run_->resources.memory.value_or(device_.budget);
  if (const auto index = means_.ledger.inventory.index_of(device_.name);
      index && shortage && on_gpu() && !on_host && !was_alone && !run_->spec.abilities.counts_memory &&
      !run_->resources.memory) {
    // It had all that was unreserved too, unless a neighbour has only just left.
    const auto all = scheduler::Ledger::of(now, now.holdings, [](const auto&) { return true; });
    had = std::max(had, std::min(had + all.free_on(*index), device_.budget * 0.9));
  }
  // What another program has taken was never really its to have, even if that has left again.
  if (const auto index = means_.ledger.inventory.index_of(device_.name);
      index && on_gpu() && !on_host && !device_.is_unified()) {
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
