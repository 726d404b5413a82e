#include "local/run_monitor.hpp"

#include "local/reservation.hpp"
#include "runs/attempt.hpp"
#include "scheduler/out_of_memory.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr Seconds shortest_period{0.1};
// Reading a large process is slow, so the period stretches to this many times the cost of a sample.
constexpr double rest_per_work = 30;
// Less than this is the driver's own, or a display's.
constexpr Bytes noticeable = mebibytes(512);

/// Whether a process that is not in the card's list is surely not on the card. In a container its id may be the host's.
bool list_is_whole(const MachineMonitor& machine, const CardReading& reading) {
  if (!reading.lists_processes) return false;
  if (reading.processes.empty()) return reading.used < noticeable;
  return std::ranges::none_of(reading.processes,
                              [&](const auto& entry) { return machine.birth_of(entry.first).empty(); });
}

}  // namespace

struct RunMonitor::Subject {
  RunPtr run;
  std::shared_ptr<Attempt> attempt;
  ProcessRecord process;
  std::vector<unsigned> cards;
  Bytes reserved;
  std::optional<Bytes> own_account;  ///< of what it holds on each card, for when the driver does not say
  bool awaits_context = false;
  bool is_absent = false;
  bool is_unified = false;

  Sample sample;
  std::map<unsigned, Bytes> by_card;
  size_t gpu_processes = 0;
  std::vector<int> family;
  bool is_gone = false;

  void read(const MachineMonitor& machine, const std::map<unsigned, std::optional<CardReading>>& readings) {
    is_gone = machine.birth_of(process.pid) != process.birth;
    if (is_gone) return;
    sample.process = machine.private_memory(process.pid);
    family = machine.process_tree(process.pid);
    sample.processor = machine.processor_time(family);
    bool is_listed = false;
    for (const unsigned card : cards) {
      const auto& reading = readings.at(card);
      for (const int pid : family) {
        if (!reading || !reading->processes.contains(pid)) continue;
        is_listed = true;
        if (reading->processes.at(pid).is_zero()) continue;
        by_card[card] += reading->processes.at(pid);
        sample.gpu = std::max(sample.gpu.value_or(Bytes()), by_card[card]);
        ++gpu_processes;
      }
    }
    if (is_listed) sample.context = Context::held;
    if (!is_listed && awaits_context) look_for_context(machine, readings);
  }

  void look_for_context(const MachineMonitor& machine, const std::map<unsigned, std::optional<CardReading>>& readings) {
    const CudaLoaded loaded = machine.cuda_loaded(family);
    bool may_be_unlisted = loaded == CudaLoaded::out_of_sight;
    for (const unsigned card : cards) {
      const auto& reading = readings.at(card);
      if (!reading) return;
      may_be_unlisted = may_be_unlisted || (loaded == CudaLoaded::driver && !list_is_whole(machine, *reading));
    }
    sample.has_loaded_cuda = loaded != CudaLoaded::nothing;
    sample.context = may_be_unlisted ? Context::cannot_say : Context::none;
  }
};

/// Another person's run.
struct RunMonitor::Guest {
  sharing::Claim claim;
  int worker = 0;  ///< 0 if it cannot be seen
  bool shares_our_limit = true;
  std::vector<int> family;
  bool is_gone = false;  ///< since its entry was read
};

struct RunMonitor::Readings {
  std::vector<Subject> subjects;
  std::vector<Guest> guests;
  std::map<int, std::string> owners;  ///< of the processes on the cards that belong to no run
  std::map<unsigned, std::optional<CardReading>> cards;
  HostMemory host;
  Seconds cost{};
};

void RunMonitor::keep_watching(bool is_wanted) {
  is_wanted_ = is_wanted;
  if (is_wanted && !std::exchange(watching_, true)) loop_.spawn(watch());
}

Task<> RunMonitor::watch() {
  while (is_wanted_) {
    try {
      co_await sample_all();
    } catch (const std::exception& error) {
      log_line(std::string("sampling memory: ") + error.what());
    }
    current_ = true;
    dispatcher_.plan_soon();
    co_await loop_.sleep(std::clamp(rest_per_work * cost_, shortest_period, Seconds(2)));
  }
  watching_ = current_ = false;
}

Task<RunMonitor::Readings> RunMonitor::take_readings(std::vector<RunPtr> runs) {
  Readings readings;
  const Inventory& inventory = ledger_.inventory;
  for (const RunPtr& run : runs) {
    const RunRecord& record = run->record;
    if (!record.process || !run->attempt) continue;
    Subject& subject = readings.subjects.emplace_back(run, run->attempt, *record.process);
    subject.reserved = record.memory.reserved.device;
    subject.own_account = ledger_.reservations.at(record.id)->held_on_card();
    subject.awaits_context = ledger_.reservations.at(record.id)->awaits_context();
    subject.is_absent = record.memory.measurement.is_absent;
    for (const auto& name : record.devices) {
      const auto index = inventory.index_of(name);
      const auto card = index ? inventory.devices[*index].card : std::nullopt;
      if (!card) continue;
      subject.cards.push_back(card->index);
      subject.is_unified = card->is_unified();
    }
  }
  for (const sharing::Peer& peer : ledger_.others.peers()) {
    for (const sharing::Claim& claim : peer.claims)
      readings.guests.push_back({claim, peer.workers.contains(claim.ticket) ? peer.workers.at(claim.ticket) : 0,
                                 peer.room_beyond_our_limit.is_zero()});
  }
  co_await loop_.offload([&] {
    const auto began = loop_.now();
    readings.cards = machine_.read_cards();
    const Seconds in_driver = loop_.now() - began;
    // Not by the clock: on a busy machine, one wait for a core would then leave the runs unwatched for seconds.
    const Seconds used = machine_.thread_time();
    for (Subject& subject : readings.subjects) subject.read(machine_, readings.cards);
    std::set<int> of_runs;
    for (const Subject& subject : readings.subjects) of_runs.insert(subject.family.begin(), subject.family.end());
    for (Guest& guest : readings.guests) {
      if (guest.worker > 0 && !guest.claim.cards.empty()) guest.family = machine_.process_tree(guest.worker);
      of_runs.insert(guest.family.begin(), guest.family.end());
    }
    for (const auto& [card, reading] : readings.cards) {
      if (!reading) continue;
      for (const auto& [pid, bytes] : reading->processes) {
        if (!of_runs.contains(pid)) readings.owners[pid] = machine_.owner_of(pid);
      }
    }
    readings.host = machine_.read_host();
    for (Guest& guest : readings.guests) guest.is_gone = guest.worker > 0 && machine_.birth_of(guest.worker).empty();
    readings.cost = in_driver + machine_.thread_time() - used;
  });
  co_return readings;
}

Task<Sample> RunMonitor::sample(RunPtr run) {
  std::vector<RunPtr> alone{std::move(run)};
  const Readings readings = co_await take_readings(std::move(alone));
  co_return readings.subjects.empty() ? Sample{} : readings.subjects.front().sample;
}

Task<> RunMonitor::sample_all() {
  // After a rest, what is known of other people's runs is old.
  if (!current_) ledger_.take_turn([](bool) {});
  std::vector<RunPtr> runs;
  for (const auto& [id, run] : runs_.active()) {
    if (run->record.process) runs.push_back(run);
  }
  const Readings readings = co_await take_readings(std::move(runs));
  cost_ = readings.cost;
  account_for_external_usage(readings);
  enforce(readings);
  apportion_utilization(readings);
  ledger_.update_caps();
  ledger_.health.advance(loop_.now());
}

void RunMonitor::account_for_external_usage(const Readings& readings) {
  ledger_.external_on_host = Bytes(readings.host.total) - Bytes(readings.host.available);
  for (const Subject& subject : readings.subjects) {
    const Bytes on_card = subject.sample.gpu.value_or(subject.own_account.value_or(Bytes()));
    ledger_.external_on_host =
        ledger_.external_on_host - subject.sample.process - (subject.is_unified ? on_card : Bytes());
  }
  for (const Guest& guest : readings.guests) {
    if (guest.is_gone || !guest.shares_our_limit) continue;
    const auto card =
        guest.claim.cards.empty() ? std::nullopt : ledger_.inventory.index_of_card(guest.claim.cards.front());
    const bool is_unified = card && ledger_.inventory.devices[*card].is_unified();
    ledger_.external_on_host =
        ledger_.external_on_host - guest.claim.held_on_host - (is_unified ? guest.claim.held_on_card : Bytes());
  }
  ledger_.least_external_on_host = std::min(ledger_.least_external_on_host, ledger_.external_on_host);

  for (const auto& [card, reading] : readings.cards) {
    if (reading) account_for_card(card, *reading, readings);
    ledger_.external_on_cards[card].card_is_silent = !reading;
  }
}

void RunMonitor::account_for_card(unsigned card, const CardReading& reading, const Readings& readings) {
  const bool is_first_reading = !ledger_.external_on_cards.contains(card);
  ExternalUsage& external = ledger_.external_on_cards[card];
  external.mode = reading.mode;
  external.utilization = reading.utilization;
  Bytes unexplained = reading.used;
  Bytes perhaps_ours;
  size_t our_processes = 0;
  size_t guest_processes = 0;
  bool perhaps_theirs = false;  // a process that seems to belong to no run
  for (const Subject& subject : readings.subjects) {
    if (std::ranges::count(subject.cards, card) == 0 || (subject.is_absent && subject.sample.context == Context::none))
      continue;
    our_processes += std::max<size_t>(subject.gpu_processes / subject.cards.size(), 1);
    if (subject.by_card.contains(card)) {
      unexplained = unexplained - subject.by_card.at(card);
    } else if (subject.own_account && !subject.is_gone) {
      unexplained = unexplained - *subject.own_account;
    } else if (!is_first_reading || (subject.run->record.memory.measurement.is_done && !subject.is_gone)) {
      // With no earlier figure to go by, an adopted run that may hold nothing must not hide another program.
      perhaps_ours += subject.reserved;
    }
  }
  for (const Guest& guest : readings.guests) {
    const auto is_this_card = [&](const std::string& uuid) {
      const auto index = ledger_.inventory.index_of_card(uuid);
      return index && ledger_.inventory.devices[*index].card.value_or(Card{}).index == card;
    };
    if (std::ranges::none_of(guest.claim.cards, is_this_card)) continue;
    Bytes listed;
    size_t processes = 0;
    for (const int pid : guest.family) {
      if (!reading.processes.contains(pid)) continue;
      listed += reading.processes.at(pid);
      ++processes;
    }
    // What it last said that it held would hide another program's memory.
    const bool has_left =
        guest.is_gone || (processes == 0 && !guest.family.empty() && list_is_whole(machine_, reading));
    if (!has_left) guest_processes += std::max<size_t>(processes, 1);
    const Bytes held = std::min(listed.is_zero() && !has_left ? guest.claim.held_on_card : listed, guest.claim.on_card);
    unexplained = unexplained - held;
    perhaps_theirs = perhaps_theirs || guest.family.empty();
    if (!listed.is_zero() || has_left) continue;
    // With no earlier figure to go by, only its context is taken to be there unannounced.
    const Bytes context = reading.processes.empty() || !held.is_zero() ? Bytes() : noticeable;
    perhaps_ours += is_first_reading ? std::min(context, guest.claim.on_card) : guest.claim.on_card - held;
  }
  external.by_owner.clear();
  for (const auto& [pid, bytes] : reading.processes) {
    if (readings.owners.contains(pid) && !readings.owners.at(pid).empty())
      external.by_owner[readings.owners.at(pid)] += bytes;
  }
  // Where a run's share cannot be told, other programs are taken to hold what they did, as far as the figures allow.
  Bytes surely;
  for (const auto& [owner, bytes] : external.by_owner) surely += bytes;
  external.bytes =
      std::clamp(std::max(external.bytes, perhaps_theirs ? Bytes() : surely), unexplained - perhaps_ours, unexplained);
  external.has_outsider = reading.processes.size() > our_processes + guest_processes ||
                          external.bytes > noticeable * static_cast<double>(our_processes + guest_processes + 1);
  external.present = external.has_outsider || guest_processes > 0;
}

void RunMonitor::enforce(const Readings& readings) {
  std::vector<scheduler::Occupant> occupants;
  for (const Subject& subject : readings.subjects) {
    const Run& run = *subject.run;
    if (run.attempt != subject.attempt || subject.is_gone || subject.attempt->is_adopting()) continue;
    Reservation& reservation = *ledger_.reservations.at(run.record.id);
    const Footprint excess = reservation.observe(subject.sample);
    occupants.push_back({.run = run.record.id,
                         .device = run.record.devices.front(),
                         .excess = excess,
                         .priority = run.resources.priority,
                         .is_leaving = subject.attempt->is_leaving(),
                         .can_resume = run.is_preemptible(),
                         .could_fit = reservation.could_be_given(excess)});
  }
  for (const scheduler::Victim& victim : scheduler::choose_victims(occupants)) {
    Attempt& attempt = *runs_.active().at(victim.run)->attempt;
    if (victim.makes_way_for) {
      attempt.ask_to_stop(
          {StopCause::Kind::preempt, Reason::preempted,
           fmt("Paused for run {}, which needs more memory and cannot resume.", label(*victim.makes_way_for))});
    } else {
      attempt.evict(victim.excess);
    }
  }
}

void RunMonitor::apportion_utilization(const Readings& readings) {
  for (const auto& [card, reading] : readings.cards) {
    std::vector<RunId> training;
    std::vector<scheduler::Pace*> paces;
    for (const Subject& subject : readings.subjects) {
      if (subject.run->attempt != subject.attempt || std::ranges::count(subject.cards, card) == 0) continue;
      if (scheduler::Pace* pace = ledger_.reservations.at(subject.run->record.id)->pace_on_card()) {
        training.push_back(subject.run->record.id);
        paces.push_back(pace);
      }
    }
    if (!reading || !reading->utilization || ledger_.external_on_cards.at(card).present) {
      // Nothing can be learnt, so its runs are taken to be light.
      for (scheduler::Pace* pace : paces) pace->expected = std::min(pace->expected, scheduler::unreadable_card_share);
    } else if (const auto mean = windows_[card].add(*reading->utilization, training, loop_.now());
               mean && !paces.empty()) {
      scheduler::apportion(*mean, paces);
    }
  }
}

}  // namespace engine
