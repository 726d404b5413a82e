#include "local/reservation.hpp"

#include <cmath>

#include "runs/attempt.hpp"
#include "runs/micro_batch.hpp"
#include "scheduler/growth.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

// A script that holds no more than this, and has taken no step, may have nothing on its card but a context.
constexpr Bytes largest_context = gibibytes(1);
// One that shows no steps is taken to be training by then.
constexpr Seconds time_to_start{10};
constexpr int64_t steps_before_settling = 20;

}  // namespace

Reservation::Reservation(const Means& means, RunPtr run, const scheduler::Placement& placement)
    : Reservation(means, std::move(run), placement.devices) {
  const auto known = means.footprints.measured(run_->spec.footprint_key, device_.model);
  measurement_ = {.is_awaited = placement.measuring, .is_absent = placement.is_absent};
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
      is_choosing_(is_choosing_micro_batch(*run_)),
      script_(script_key(run_->spec)),
      began_(means.loop.now()),
      claimed_at_(std::floor(means.loop.unix_time())),
      compute_(means.footprints.compute(*run_, device_.model), run_->resources.threads * run_->resources.replicas) {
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
  if (measurement_.is_absent)
    return fmt("on {}, with nothing reserved there, since its script uses no GPU", join(devices(), ", "));
  return fmt("on {}, with {}{}", join(devices(), ", "), human(memory().reserved.device),
             measurement_.is_awaited ? " in which to be measured" : "");
}

std::shared_ptr<Worker> Reservation::launch(wire::Job job, WorkerEvents events) {
  job.plugin_files = means_.plugins.files_for(run_->spec);
  job.limit = limit();
  job.claim_file = means_.ledger.others.own_file();
  job.claim_ticket = claim().ticket;
  job.terms.is_lent = measurement_.is_absent;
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
  was_adopted_ = has_stepped_ = true;
  compute_.start_afresh();
  // Who was beside it is no longer known.
  shared_at_ = means_.loop.now();
  if (measurement_.is_awaited) limit_measuring();
  return means_.launcher.adopt(run_->record, std::move(events));
}

void Reservation::on(const wire::Rejoined& rejoined) {
  // Its last change of size may never have been stored.
  resize({rejoined.limit + measurement_.context, memory().reserved.host});
}

void Reservation::send_limit(bool is_answer) const {
  if (run_->attempt)
    run_->attempt->send(wire::Limit{limit(), is_answer, {measurement_.is_absent || awaits_grant_, cap_}});
}

Task<> Reservation::with_fresh_sample(std::shared_ptr<Attempt> attempt, std::function<void(const Sample&)> then) {
  const Sample sample = co_await means_.monitor.sample(run_);
  if (!attempt->has_exited()) then(sample);
}

void Reservation::resize(Footprint reserved) {
  memory().reserved = reserved;
  send_limit();
  means_.runs.save(run_);
}

void Reservation::describe_in(scheduler::Holding& holding) const {
  // With no reading yet, there is no telling how little it needs.
  if (measurement_.is_awaited)
    holding.measuring =
        on_gpu() && peak_.device.is_zero() ? memory().reserved : scheduler::with_margin(peak_ * 2, on_gpu());
  if (measurement_.is_awaited && !peak_.device.is_zero())
    holding.shown = scheduler::with_margin(peak_, on_gpu()).device;
  holding.exclusive = holding.exclusive || measurement_.is_unreadable;
  holding.is_absent = measurement_.is_absent;
  holding.goes_first_for = kin_to_hold_back();
  holding.compute = compute_.counted();
  if (!holding.is_absent) holding.compute.cores /= static_cast<double>(devices_.size());
}

sharing::Claim Reservation::claim() const {
  const auto split = [&](Footprint sizes) {
    return on_gpu() ? sizes : Footprint{{}, sizes.device * static_cast<double>(devices_.size())};
  };
  const Footprint reserved = split(larger_of(memory().reserved, last_seen_));
  const Footprint held = split(last_seen_);
  const bool is_exclusive = run_->resources.exclusive || measurement_.is_unreadable ||
                            means_.ledger.external_on(device_).mode == ComputeMode::exclusive;
  // The same for a supervisor that adopts it, and not its id, which is nobody else's business.
  const uint64_t ticket =
      std::stoull(sha256(fmt("{} {}", run_->record.token, run_->record.attempts)).substr(0, 12), nullptr, 16);
  sharing::Claim claim{static_cast<int64_t>(ticket) + 1,
                       {},
                       reserved.device,
                       reserved.host,
                       held.device,
                       held.host,
                       is_exclusive,
                       claimed_at_};
  for (const Device& device : devices_) {
    if (device.card && !measurement_.is_absent) claim.cards.push_back(device.card->uuid);
  }
  return claim;
}

std::optional<Bytes> Reservation::held_on_card() const {
  const bool knows = run_->spec.abilities.counts_memory ? measurement_.is_done : is_counted();
  return knows ? std::optional(held_ + measurement_.context) : std::nullopt;
}

scheduler::Pace* Reservation::pace_on_card() {
  const bool trains = has_stepped_ || (!last_seen_.device.is_zero() && age() > time_to_start);
  return on_gpu() && trains && !awaits_context() ? &compute_.pace : nullptr;
}

void Reservation::on_started(int pid) {
  run_->record.process = ProcessRecord{pid, means_.machine.birth_of(pid)};
  if (measurement_.is_awaited || measurement_.is_absent) limit_measuring();
}

void Reservation::limit_measuring() {
  deadline_.set(means_.config.measure_deadline, [this] {
    if (measurement_.is_absent) {
      if (awaits_context() && means_.footprints.uses_card(script_) == false) {
        means_.footprints.guess_for_siblings(*run_, device_.model, known(false));
        settle_at(peak_ * 2);
      }
      return;
    }
    if (peak_.device.is_zero() && !awaits_context()) {
      limit_measuring();
      return;
    }
    if (on_gpu() && !has_stepped_ && peak_.device < largest_context) {
      const Bytes half = std::max(memory().reserved.device * 0.5, peak_.device * 2);
      means_.runs.note(*run_, "measured", fmt("It has not begun to train, and keeps {} until it has.", human(half)));
      measurement_.is_awaited = false;
      resize({std::min(half, memory().reserved.device), memory().reserved.host});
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
  if (larger_of(level_ * 1.01, peak_) == level_ * 1.01) return;
  level_ = peak_;
  rose_at_ = age();
}

void Reservation::note_compute(const Sample& sample) {
  if (sample.processor) compute_.add(*sample.processor, age());
  run_->record.compute = compute_.measured();
  if (!measurement_.is_done || means_.loop.now() - compute_shared_at_ < Seconds(1)) return;
  compute_shared_at_ = means_.loop.now();
  means_.footprints.remember_compute(*run_, device_.model, compute_.measured());
}

KnownFootprint Reservation::known(bool is_whole) const {
  return {.peak = peak_,
          .context = measurement_.context,
          .is_whole = is_whole,
          .has_no_context = awaits_context(),
          .can_resume = run_->spec.abilities.saves};
}

bool Reservation::is_known_only_at_its_end() const {
  const bool is_attached = run_->record.attached && !run_->record.attached->what.empty();
  return on_gpu() && !script_.empty() && measurement_.has_context && !is_attached && !run_->spec.abilities.saves;
}

void Reservation::on(const wire::Progress& progress) {
  held_ = progress.held;
  compute_.pace.step_time = progress.step_time;
  if (!first_step_) first_step_ = progress.step;
  if (progress.step > *first_step_ && !std::exchange(has_stepped_, true)) {
    compute_.start_afresh();
    if (on_gpu() && !awaits_context()) means_.ledger.health.note_start(device_.name, start_key());
  }
  // On the host it can grow when it validates, so the next run need not wait for that.
  if (measurement_.is_awaited && !on_gpu() && !script_.empty() &&
      progress.step > *first_step_ + steps_before_settling && !last_seen_.device.is_zero())
    settle_at(peak_ * 2);
  const int others = static_cast<int>(means_.ledger.reservations.size()) - 1;
  if (std::exchange(neighbours_told_, others) != others) run_->attempt->send(wire::Neighbours{others});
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
    send_limit(true);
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
    if ((on_gpu() || is_choosing_) && !measured.is_repeated) send_limit(true);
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
  Footprint safe = means_.footprints.to_be_safe(*run_, device_.model);
  if (safe.device.is_zero() && measurement_.is_done && is_known_only_at_its_end())
    safe = scheduler::cautious_peak(known(false), {});
  const Footprint expected = larger_of(peak, safe);
  Footprint wanted = larger_of(scheduler::with_margin(expected, on_gpu()), memory().wanted);
  if (run_->resources.memory || measurement_.is_unreadable || (awaits_context() && !measurement_.is_absent))
    wanted.device = memory().reserved.device;
  if (run_->resources.host_memory) wanted.host = memory().reserved.host;
  if (!on_gpu()) wanted.host = {};
  if (measurement_.is_absent) wanted.device = {};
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
  watch_for_context(sample);
  if (on_gpu()) {
    const bool counted = is_counted() || !measured.peak.is_zero();
    const Bytes seen = sample.gpu.value_or(Bytes());
    if (counted && seen > measured.held) {
      // A script may not be standing still, and one that says this again has trained on since: they may have grown.
      const Bytes most = measured.is_repeated ? measurement_.context : script_.empty() ? seen : largest_context;
      measurement_.context = std::min(seen - measured.held, most);
    }
    footprint = {std::max(seen, counted ? measured.peak + measurement_.context : Bytes()), measured.process_peak};
    // Peaks so far were reckoned with a context that was only assumed.
    if (counted && script_.empty()) footprint.device = measured.peak + measurement_.context;
    if (counted) peak_.device = script_.empty() ? Bytes() : most_by_driver_;
    if (counted && run_->record.attempts == 1) memory().peak.device = {};
    measurement_.is_unreadable = !awaits_context() && footprint.device.is_zero() && peak_.device.is_zero();
  }
  note_peak(larger_of(footprint, peak_));
  if (is_choosing_ && !insist_on_headroom()) return;
  measurement_.is_done = true;
  memory().measured = peak_;
  if (awaits_context()) means_.footprints.remember_card_use(script_, false);
  if (awaits_context() && run_->may_lend_card()) leave_card();
  if (!is_known_only_at_its_end()) means_.footprints.remember(*run_, device_.model, known(false));
  means_.footprints.remember_compute(*run_, device_.model, compute_.measured());
  settle_at(larger_of(
      peak_, means_.footprints.measured(run_->spec.footprint_key, device_.model).value_or(KnownFootprint{}).peak));
  std::string finding =
      fmt("It takes {}, and keeps {} on {}.", human(peak_.device), human(memory().reserved.device), device_.name);
  if (measurement_.is_unreadable)
    finding = fmt("The driver does not say what it holds, so no other run will start on {}.", device_.name);
  if (awaits_context())
    finding =
        fmt("It trains on the CPU, with no context on {}, and takes {} of the host.", device_.name, human(peak_.host));
  means_.runs.note(*run_, "measured", finding);
}

bool Reservation::is_alone() const {
  const auto is_beside_it = [&](const auto& entry) {
    const RunRecord& other = entry.second->record;
    return (other.process || other.state == State::running) && other.id != run_->record.id &&
           !other.memory.measurement.is_absent && std::ranges::count(other.devices, device_.name) > 0;
  };
  for (const sharing::Peer& peer : means_.ledger.others.peers()) {
    for (const sharing::Claim& claim : peer.claims) {
      if (device_.card && std::ranges::count(claim.cards, device_.card->uuid) > 0) return false;
    }
  }
  return !means_.ledger.external_on(device_).present && std::ranges::none_of(means_.runs.active(), is_beside_it);
}

bool Reservation::could_be_given(Footprint excess) const {
  const Footprint need{run_->record.memory.reserved.device + excess.device,
                       run_->record.memory.reserved.host + excess.host};
  return need.device <= run_->resources.memory.value_or(device_.budget) &&
         need.host <= run_->resources.host_memory.value_or(means_.ledger.inventory.host_budget);
}

Footprint Reservation::observe(const Sample& sample) {
  watch_for_context(sample);
  note_compute(sample);
  const Bytes on_card = sample.gpu.value_or(held_on_card().value_or(Bytes()));
  const Footprint seen =
      on_gpu() ? Footprint{on_card, sample.process} : Footprint{sample.process * (1.0 / run_->resources.replicas), {}};
  note_peak(seen);
  last_seen_ = seen;
  most_by_driver_ = std::max(most_by_driver_, sample.gpu.value_or(Bytes()));
  if (!is_alone()) shared_at_ = means_.loop.now();
  most_external_ = std::max(most_external_, means_.ledger.external_on(device_).bytes);
  if (larger_of(memory().reserved, seen) == memory().reserved) return {};
  if (measurement_.is_done) ++unannounced_growths_;
  if (cover(seen)) {
    if (measurement_.is_done || measurement_.is_absent)
      means_.footprints.raise_for_siblings(*run_, device_.model, peak_);
    return {};
  }
  return {seen.device - memory().reserved.device, seen.host - memory().reserved.host};
}

}  // namespace engine
