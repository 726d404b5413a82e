#include "local/placement.hpp"

#include "local/people.hpp"
#include "run/error.hpp"
#include "runs/attempt.hpp"
#include "runs/micro_batch.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {

Task<std::vector<DeviceChoice>> LocalPlacement::check(const Document& document, const RunSpec& spec,
                                                      const Environment&) {
  std::vector<DeviceChoice> choices;
  try {
    for (const size_t index : ledger_.options_of(spec, resources_of(spec.experiment)))
      choices.push_back({ledger_.inventory.devices[index].name, ledger_.inventory.devices[index].model});
  } catch (const UsageError& error) {
    throw UsageError(document.complaint("resources.device", error.what()));
  }
  co_return choices;
}

void LocalPlacement::require_devices(const RunSpec& spec) const {
  ledger_.options_of(spec, resources_of(spec.experiment));
}

scheduler::Option LocalPlacement::option_for(const Run& run, const Candidate& candidate, size_t index,
                                             const scheduler::Snapshot& snapshot) const {
  const Resources& resources = run.resources;
  const Device& device = ledger_.inventory.devices[index];
  const Footprints& footprints = means_.footprints;
  auto estimate = footprints.estimate(run, device.model);
  const bool had_no_context = estimate && estimate->footprint.has_no_context;
  const bool needs_no_card = (had_no_context && estimate->is_measured) ||
                             (!candidate.script.empty() && footprints.uses_card(candidate.script) == false);
  const bool is_absent = device.is_gpu() && needs_no_card && !run.attempt && run.may_lend_card() &&
                         run.record.memory.peak.device.is_zero();
  if (had_no_context && !is_absent) estimate.reset();
  const scheduler::Demand demand{estimate,
                                 run.record.memory.needed,
                                 larger_of(run.record.memory.wanted, footprints.to_be_safe(run, device.model)),
                                 resources.memory,
                                 resources.host_memory,
                                 is_absent};
  scheduler::Option option{
      index, scheduler::size_on(snapshot, index, demand),
      scheduler::counted(footprints.compute(run, device.model), resources.threads * resources.replicas), is_absent};
  if (!is_absent) option.compute.cores /= resources.replicas;
  return option;
}

scheduler::Request LocalPlacement::request_on(const Run& run, const Candidate& candidate,
                                              const scheduler::Snapshot& snapshot) const {
  const Resources& resources = run.resources;
  scheduler::Request request{.rank = {resources.priority, run.record.submission, {}, run.record.id},
                             .replicas = static_cast<size_t>(resources.replicas),
                             .exclusive = resources.exclusive,
                             .host_while_unmeasured = resources.host_memory.value_or(run.record.memory.wanted.host),
                             .kin = {candidate.script, run.record.sweep ? label(*run.record.sweep) : ""}};
  for (const size_t device : candidate.devices) request.options.push_back(option_for(run, candidate, device, snapshot));
  // One that has not been measured may be the largest of all.
  const auto& need = request.options.front().need;
  request.rank.size = need ? need->device : Bytes(UINT64_MAX);
  return request;
}

scheduler::Request LocalPlacement::request_to_arrive(const Run& run, const scheduler::Snapshot& snapshot) const {
  Candidate candidate{.script = script_key(run.spec)};
  for (const std::string& name : run.record.devices)
    candidate.devices.push_back(ledger_.inventory.index_of(name).value_or(0));
  scheduler::Request request = request_on(run, candidate, snapshot);
  request.is_arriving = true;
  // It goes before any that is queued, or one that is paused for it would come straight back.
  request.rank.submission = 0;
  request.rank.size = {};
  // It has its host memory already.
  request.host_while_unmeasured = {};
  for (scheduler::Option& option : request.options) {
    if (option.need) option.need = Footprint{std::min(option.need->device, snapshot.devices[option.device].budget), {}};
  }
  return request;
}

std::optional<scheduler::Request> LocalPlacement::request_for(const RunPtr& run, const scheduler::Snapshot& snapshot) {
  const Resources& resources = run->resources;
  if (!candidates_.contains(run->record.id)) {
    try {
      Candidate candidate{ledger_.options_of(run->spec, resources), script_key(run->spec)};
      const auto has_failed = [&](size_t index) {
        return std::ranges::count(run->failed_on, ledger_.inventory.devices[index].name) > 0;
      };
      if (!std::ranges::all_of(candidate.devices, has_failed)) std::erase_if(candidate.devices, has_failed);
      candidates_.emplace(run->record.id, std::move(candidate));
    } catch (const UsageError& error) {
      runs_.move(run, Transition::fail, Reason::no_device, fmt("resources.device: {}", error.what()));
      return std::nullopt;
    }
  }
  scheduler::Request request = request_on(*run, candidates_.at(run->record.id), snapshot);
  // A run that can halve its micro-batch is not refused for what an earlier one took on a larger budget.
  const auto may_fit = [&](const scheduler::Option& option) {
    return !option.need || option.need->device <= snapshot.devices[option.device].budget;
  };
  if (std::cmp_less(std::ranges::count_if(request.options, may_fit), request.replicas) && !resources.memory &&
      is_choosing_micro_batch(*run)) {
    for (scheduler::Option& option : request.options) {
      if (!may_fit(option)) option.need.reset();
    }
  }
  if (!request.options.front().need) request.rank.size = Bytes(UINT64_MAX);
  return request;
}

void LocalPlacement::plan(std::vector<RunPtr> queued) {
  means_.monitor.keep_watching(!queued.empty() || !ledger_.reservations.empty());
  for (const auto& [id, reservation] : ledger_.reservations) {
    const RunPtr& run = runs_.active().at(id);
    if (reservation->is_arriving() && run->attempt && !run->attempt->is_leaving()) queued.push_back(run);
  }
  if (queued.empty()) ledger_.demand.reset();
  if (queued.empty() && ledger_.reservations.empty() && !ledger_.others.has_published()) return;
  ledger_.take_turn([&](bool is_ours) {
    if (is_ours && !queued.empty() && means_.monitor.is_current()) decide(queued);
  });
}

void LocalPlacement::decide(const std::vector<RunPtr>& queued) {
  scheduler::Snapshot now = ledger_.snapshot();
  now.sharing.waiting_since = ledger_.demand ? ledger_.demand->since : means_.loop.unix_time();
  now.backfill = backfill_;
  // Or a run that has made way for one that is over would come straight back.
  for (scheduler::Holding& holding : now.holdings) {
    const auto found = ledger_.reservations.find(holding.rank.id);
    if (found != ledger_.reservations.end()) holding.reserved = larger_of(holding.reserved, found->second->last_seen());
  }
  std::map<RunId, RunPtr> by_id;
  for (const RunPtr& run : queued) {
    by_id.emplace_hint(by_id.end(), run->record.id, run);
    if (auto request = run->attempt ? request_to_arrive(*run, now) : request_for(run, now))
      now.queue.push_back(std::move(*request));
  }
  const scheduler::Plan plan = scheduler::plan(now);
  backfill_ = plan.backfill;
  ledger_.demand.reset();
  if (plan.wish) {
    const bool is_new = std::exchange(wishing_, plan.wish->first) != plan.wish->first;
    ledger_.demand.emplace(demand_for(plan.wish->second, ledger_.inventory)).since =
        is_new ? means_.loop.unix_time() : now.sharing.waiting_since;
  }
  for (const auto& placement : plan.placements) start(by_id.at(placement.run), placement);
  if (!plan.placements.empty()) ledger_.update_caps();
  for (const auto& wait : plan.waits) runs_.explain_wait(*by_id.at(wait.run), wait.reason, wait.message);
  for (const auto& refusal : plan.impossible) {
    if (!by_id.at(refusal.run)->attempt)
      runs_.move(by_id.at(refusal.run), Transition::fail, refusal.reason, refusal.message);
  }
  for (const auto& [victim, beneficiary] : plan.preemptions) {
    runs_.active().at(victim)->attempt->ask_to_stop(
        {StopCause::Kind::preempt, Reason::preempted,
         fmt("Paused for run {}, which {}.", label(beneficiary),
             by_id.at(beneficiary)->attempt ? "had the card first" : "has a higher priority")});
  }
}

void LocalPlacement::start(const RunPtr& run, const scheduler::Placement& placement) {
  if (run->attempt) {
    ledger_.reservations.at(run->record.id)->arrive(placement);
    return;
  }
  if (!descriptors_.admits(*run, runs_)) return;
  auto reservation = std::make_unique<Reservation>(means_, run, placement);
  hold(*run, *reservation);
  Attempt::start(runs_, run, std::move(reservation));
}

void LocalPlacement::hold(const Run& run, Reservation& reservation) {
  ledger_.reservations[run.record.id] = &reservation;
  ++descriptors_.workers;
}

void LocalPlacement::on_moved(Run& run) {
  candidates_.erase(run.record.id);
  if (run.record.state == State::running || ledger_.reservations.erase(run.record.id) == 0) return;
  --descriptors_.workers;
  // This person has had a turn, so one who has as little goes first.
  if (ledger_.demand) ledger_.demand->since = means_.loop.unix_time();
  tidy_soon();
}

void LocalPlacement::recover(const RunPtr& run) {
  if (run->record.state != State::running || run->record.job.is_live) {
    run->record.process.reset();
    return;
  }
  std::vector<size_t> devices;
  for (const std::string& name : run->record.devices) {
    auto& known = ledger_.inventory.devices;
    devices.push_back(ledger_.inventory.index_of(name).value_or(known.size()));
    if (devices.back() == known.size())
      known.push_back({.name = name, .budget = run->record.memory.reserved.device, .retired = true});
  }
  auto reservation = std::make_unique<Reservation>(means_, run, devices);
  hold(*run, *reservation);
  Attempt::adopt(runs_, run, std::move(reservation));
}

void LocalPlacement::tidy_soon() {
  if (!tidying_.is_set()) tidying_.set(Seconds(1), [this] { means_.loop.spawn(remove_old_journals()); });
}

Task<> LocalPlacement::remove_old_journals() {
  std::vector<std::string> names = means_.launcher.journals();
  const auto spare_those_in_use = [&] {
    for (const auto& [id, reservation] : ledger_.reservations)
      std::erase(names, journal_name(id, runs_.active().at(id)->record.attempts));
  };
  spare_those_in_use();
  if (names.empty() || !co_await storage_.try_to_commit()) co_return;
  spare_those_in_use();
  for (const std::string& name : names) means_.launcher.remove_journal(name);
}

Task<> LocalPlacement::load_disabled() {
  return storage_.read([this](Database& database) { ledger_.disabled = database.disabled_devices(); });
}

void LocalPlacement::set_disabled(const std::string& device, bool is_disabled) {
  std::vector<std::string> names;
  names.reserve(ledger_.inventory.devices.size());
  for (const Device& known : ledger_.inventory.devices) names.push_back(known.name);
  if (std::ranges::count(names, device) == 0)
    throw UsageError(fmt("there is no device '{}'.{}", device, suggest(device, names)));
  if (is_disabled) {
    ledger_.disabled.insert(device);
  } else {
    ledger_.disabled.erase(device);
    ledger_.health.forgive(device);
  }
  storage_.write([=](Database& database) { database.set_disabled(device, is_disabled); });
}

void LocalPlacement::replace_inventory(Inventory fresh) {
  for (Device device : ledger_.inventory.devices) {
    const auto is_on_it = [&](const auto& entry) {
      return std::ranges::count(entry.second->record.devices, device.name) > 0;
    };
    if (fresh.index_of(device.name) || std::ranges::none_of(runs_.active(), is_on_it)) continue;
    device.retired = true;
    fresh.devices.insert(fresh.devices.begin(), device);
  }
  ledger_.inventory = std::move(fresh);
  // Both go by the devices' indices.
  backfill_.reset();
  candidates_.clear();
}

}  // namespace engine
