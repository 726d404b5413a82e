#include "scheduler/plan.hpp"

#include <algorithm>
#include <span>

#include "scheduler/compute.hpp"
#include "scheduler/growth.hpp"
#include "scheduler/planner.hpp"
#include "scheduler/turns.hpp"

namespace engine::scheduler {

Plan Planner::run() && {
  std::vector<const Request*> queue;
  queue.reserve(snapshot_.queue.size());
  for (const Request& request : snapshot_.queue) queue.push_back(&request);
  std::ranges::sort(queue, [](const Request* a, const Request* b) { return a->rank.before(b->rank); });
  for (const Request* request : queue) consider(*request);
  return std::move(plan_);
}

void Planner::consider(const Request& request) {
  if (const auto why = why_impossible(request)) {
    plan_.impossible.push_back({request.rank.id, Reason::out_of_memory, *why});
    return;
  }
  request.is_arriving ? give_up_kept_room() : make_way_for_others();
  if (place(request)) return;
  plan_.waits.push_back(explain(request));
  if (!plan_.wish) wish_for(request);
  const auto cleared = preempt_for(request);
  if (first_waiting_ == nullptr) backfill(request, cleared);
}

void Planner::make_way_for_others() {
  const Sharing& sharing = snapshot_.sharing;
  std::vector<std::tuple<double, double, const Person*, const Wish*>> ahead;
  for (const Person& person : sharing.people) {
    for (const Wish& wish : person.wishes) {
      if (!served_.contains(&wish) && goes_first(sharing, person, wish, ledger_.own()))
        ahead.emplace_back(usage_of(sharing, person.total, person.weight), wish.since, &person, &wish);
    }
  }
  std::ranges::sort(ahead);
  for (const auto& [usage, since, person, wish] : ahead) {
    served_.insert(wish);
    for (Holding& kept : room_to_keep(snapshot_, ledger_, *person, *wish)) {
      if (kept.devices.empty() && !kept.reserved.host.is_zero()) host_kept_for_ = person->name;
      for (const size_t device : kept.devices) kept_for_.emplace(device, person->name);
      ledger_.add(kept);
      holdings_.push_back(std::move(kept));
    }
  }
}

void Planner::give_up_kept_room() {
  if (std::erase_if(holdings_, [](const Holding& holding) { return holding.is_foreign; }) == 0) return;
  ledger_ = Ledger::of(snapshot_, holdings_, [](const Holding&) { return true; });
  served_.clear();
  kept_for_.clear();
  host_kept_for_.clear();
}

void Planner::wish_for(const Request& request) {
  Wish wish{.exclusive = request.exclusive};
  size_t able = 0;
  for (const Option& option : request.options) {
    const Obstacle found = obstacle_now(request, option);
    const Ledger::Load& load = ledger_.load(option.device);
    const bool others_could_help =
        found == Obstacle::none || found >= Obstacle::host_memory || (found == Obstacle::exclusive && load.runs == 0);
    if (!others_could_help || obstacle(Ledger(snapshot_), request, option) != Obstacle::none ||
        !has_compute_for(ledger_, request, option))
      continue;
    ++able;
    wish.exclusive = wish.exclusive || device_of(option).is_for_one_person;
    const Footprint need = least_for(request, option);
    const bool takes_card = device_of(option).is_gpu && !option.is_absent;
    if (takes_card) wish.cards.emplace_back(option.device, need.device);
    wish.host = std::max(wish.host, takes_card ? need.host : least_on_host(request, option));
  }
  wish.count = std::min(request.replicas, wish.cards.size());
  if (able >= request.replicas) plan_.wish.emplace(request.rank.id, std::move(wish));
}

size_t Planner::seat_of(const Option& option) const {
  return option.is_absent ? snapshot_.first_cpu().value_or(option.device) : option.device;
}

Footprint Planner::least_for(const Request& request, const Option& option) const {
  if (option.need) return *option.need;
  const Device& device = device_of(option);
  const Bytes host_room =
      (snapshot_.host_budget - snapshot_.host_held_by_others) * (1.0 / static_cast<double>(request.replicas));
  const Bytes room = device.budget - device.held_by_others;
  const Bytes allowed((device.is_gpu ? snapshot_.sharing.most.device : snapshot_.sharing.most.host).count() /
                      request.replicas);
  if (!device.is_gpu)
    return {std::max(std::min({std::min(room, host_room) * 0.25, gibibytes(4), allowed}), mebibytes(1)), {}};
  const Bytes host = request.host_while_unmeasured;
  const bool has_host = request.is_arriving || !host.is_zero();
  return {std::min({device.budget * 0.25, gibibytes(4), allowed}), has_host ? host : first_host_reservation(snapshot_)};
}

Bytes Planner::least_on_host(const Request& request, const Option& option) const {
  const Footprint need = least_for(request, option);
  return need.host +
         (device_of(option).is_in_host_memory() ? need.device * static_cast<double>(request.replicas) : Bytes());
}

bool Planner::could_ever_hold(const Request& request, const Option& option) const {
  return least_for(request, option).device <= device_of(option).budget &&
         least_on_host(request, option) <= snapshot_.host_budget && is_within(snapshot_.sharing.most, request, option);
}

bool Planner::is_within(Footprint allowance, const Request& request, const Option& option) const {
  const Bytes on_cards =
      device_of(option).is_gpu ? least_for(request, option).device * static_cast<double>(request.replicas) : Bytes();
  return on_cards <= allowance.device && least_on_host(request, option) <= allowance.host;
}

bool Planner::has_compute_for(const Ledger& ledger, const Request& request, const Option& option) const {
  const Device& seat = snapshot_.devices[seat_of(option)];
  const Ledger::Load& load = ledger.load(seat_of(option));
  if (load.runs == 0 || seat.compute == 0 || request.is_arriving) return true;
  if (!seat.is_gpu) return has_cores_for(option.compute.cores, load.compute.cores, seat.compute);
  return has_card_for(option.compute.card, load.compute.card) &&
         has_cores_for(option.compute.cores, ledger.cores_feeding_cards(), snapshot_.cores);
}

bool Planner::awaits_kin(const Ledger& ledger, const Request& request, const Option& option) {
  if (request.is_arriving || option.is_absent) return false;
  const Ledger::Load& load = ledger.load(option.device);
  return request.rank.priority < load.lent_at_priority ||
         (!option.need && std::ranges::find_first_of(load.kept_from, request.kin) != load.kept_from.end());
}

Obstacle Planner::obstacle(const Ledger& ledger, const Request& request, const Option& option) const {
  const Ledger::Load& load = ledger.load(option.device);
  if (!device_of(option).closed.empty() && (!request.is_arriving || device_of(option).refuses_contexts))
    return Obstacle::closed;
  if (!option.is_absent && load.runs + load.foreign > 0 && (load.exclusive || request.exclusive))
    return Obstacle::exclusive;
  if (!option.is_absent && load.foreign > 0 && device_of(option).is_for_one_person) return Obstacle::exclusive;
  if (ledger.load(seat_of(option)).runs >= snapshot_.devices[seat_of(option)].slots) return Obstacle::slots;
  if (awaits_kin(ledger, request, option)) return Obstacle::kin;
  const Footprint need = least_for(request, option);
  const bool short_of_memory = need.device > ledger.free_on(option.device);
  if (load.measuring && (short_of_memory || !option.need)) return Obstacle::measuring;
  if (!is_within(ledger.allowance(), request, option)) return Obstacle::allowance;
  if (short_of_memory) return Obstacle::memory;
  // Scripts that use no card must leave enough of the host for one that does.
  const bool leaves_room = option.is_absent && ledger.load(seat_of(option)).runs > 0;
  const Bytes spare = leaves_room ? first_host_reservation(snapshot_) : Bytes();
  if (least_on_host(request, option) + spare > ledger.free_on_host()) return Obstacle::host_memory;
  return has_compute_for(ledger, request, option) ? Obstacle::none : Obstacle::compute;
}

bool Planner::would_delay_backfiller(const Request& request, const Option& option) const {
  // The first may be waiting for the very host memory that an arriving run holds.
  if (first_waiting_ == nullptr || !plan_.backfill || request.is_arriving) return false;
  const auto& kept = plan_.backfill->devices;
  Ledger with_it = backfilled_;
  with_it.add({.devices = {option.device},
               .reserved = least_for(request, option),
               .compute = option.compute,
               .exclusive = request.exclusive,
               .is_absent = option.is_absent});
  return std::ranges::any_of(first_waiting_->options, [&](const Option& wanted) {
    if (std::ranges::count(kept, wanted.device) == 0) return false;
    const Obstacle after = obstacle(with_it, *first_waiting_, wanted);
    if (wanted.device == option.device) return after != Obstacle::none || !option.need;
    // From another device it can only be in the way through host memory.
    return after == Obstacle::host_memory ||
           (after == Obstacle::memory && obstacle(backfilled_, *first_waiting_, wanted) == Obstacle::none);
  });
}

Obstacle Planner::obstacle_now(const Request& request, const Option& option) const {
  const Obstacle found = obstacle(ledger_, request, option);
  return found == Obstacle::none && would_delay_backfiller(request, option) ? Obstacle::reserved : found;
}

bool Planner::place(const Request& request) {
  std::vector<const Option*> open;
  for (const Option& option : request.options) {
    if (obstacle_now(request, option) == Obstacle::none) open.push_back(&option);
  }
  if (open.size() < request.replicas) return false;
  // The fewest neighbours first, for compute. Then the tightest fit, or the most room in which to be measured.
  const auto preference = [&](const Option* option) {
    const auto free = static_cast<int64_t>(ledger_.free_on(option->device).count());
    const Ledger::Load& load = ledger_.load(option->device);
    return std::tuple(load.runs + load.foreign, load.absent, option->need ? free : -free, option->device);
  };
  std::ranges::sort(open, {}, preference);
  open.resize(request.replicas);
  std::ranges::sort(open, {}, &Option::device);

  Placement placement{.run = request.rank.id, .is_absent = open.front()->is_absent};
  Bytes room = ledger_.free_on(open.front()->device);
  for (const Option* option : open) {
    placement.devices.push_back(option->device);
    // What is least for measuring on one device may be more than all of a smaller one.
    placement.reserved =
        larger_of(placement.reserved, option->need.value_or(Footprint{{}, least_for(request, *option).host}));
    placement.measuring = placement.measuring || !option->need;
    room = std::min(room, ledger_.free_on(option->device, request.replicas));
  }
  if (placement.reserved.device > room) return false;
  if (device_of(*open.front()).is_in_host_memory())
    room = std::min(room,
                    (ledger_.free_on_host() - placement.reserved.host) * (1.0 / static_cast<double>(request.replicas)));
  if (placement.measuring) {
    const Footprint rest = rest_of_share(snapshot_.sharing, ledger_.own());
    Bytes share((device_of(*open.front()).is_gpu ? rest.device : rest.host).count() / request.replicas);
    // Another person's run that grows cannot take room back from this measurement.
    if (std::ranges::any_of(open, [&](const Option* option) { return ledger_.load(option->device).foreign > 0; }))
      share = std::min(share, room * 0.75);
    placement.reserved.device =
        std::min(room, std::max({share, placement.reserved.device, least_for(request, *open.front()).device}));
  }

  Holding holding{.rank = request.rank,
                  .devices = placement.devices,
                  .reserved = placement.reserved,
                  .compute = open.front()->compute,
                  .exclusive = request.exclusive,
                  .preemptible = false,
                  .is_absent = placement.is_absent};
  if (placement.measuring) holding.measuring = Footprint{};
  ledger_.add(holding);
  backfilled_.add(holding);
  holdings_.push_back(std::move(holding));
  plan_.placements.push_back(std::move(placement));
  return true;
}

void Planner::backfill(const Request& request, std::vector<size_t> devices) {
  Ledger behind(snapshot_);
  for (const Holding& holding : holdings_) {
    if (!holding.is_foreign && request.rank.before(holding.rank)) behind.add(holding);
  }
  // What a person with a queue gives up would gather for this run's own followers.
  for (const Person& person : snapshot_.sharing.people) {
    for (const Holding& holding : person.wishes.empty() ? std::span<const Holding>() : person.holdings)
      behind.add(holding);
  }
  if (devices.empty()) {
    // Only where runs are what is in the way: there is no telling when another program will leave.
    std::vector<const Option*> hopeful;
    for (const Option& option : request.options) {
      if (!option.is_absent && !awaits_kin(ledger_, request, option) &&
          obstacle(Ledger(snapshot_), request, option) == Obstacle::none)
        hopeful.push_back(&option);
    }
    if (hopeful.size() < request.replicas) return;
    const auto preference = [&](const Option* option) {
      const auto& last = snapshot_.backfill;
      const bool kept_before =
          last && last->run == request.rank.id && std::ranges::count(last->devices, option->device) > 0;
      return std::tuple(!kept_before, least_for(request, *option).device - ledger_.free_on(option->device),
                        option->device);
    };
    std::ranges::sort(hopeful, {}, preference);
    for (size_t index = 0; index < request.replicas; ++index) devices.push_back(hopeful[index]->device);
  }
  first_waiting_ = &request;
  backfilled_ = behind;
  plan_.backfill = BackfillReservation{request.rank.id, std::move(devices)};
}

Plan plan(const Snapshot& snapshot) { return Planner(snapshot).run(); }

}  // namespace engine::scheduler
