#include "scheduler/plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "scheduler/compute.hpp"
#include "scheduler/growth.hpp"
#include "scheduler/ledger.hpp"
#include "scheduler/turns.hpp"
#include "text/format.hpp"

namespace engine::scheduler {
namespace {

/// What keeps a run off a device. Memory comes last: when devices differ, it is the reason that is given.
enum class Obstacle {
  none,
  closed,
  exclusive,
  slots,
  compute,
  kin,
  reserved,
  measuring,
  allowance,
  host_memory,
  memory
};

class Planner {
 public:
  explicit Planner(const Snapshot& snapshot)
      : snapshot_(snapshot),
        holdings_(snapshot.holdings),
        ledger_(Ledger::of(snapshot, holdings_, [](const Holding&) { return true; })),
        backfilled_(snapshot) {}

  Plan run() && {
    std::vector<const Request*> queue;
    queue.reserve(snapshot_.queue.size());
    for (const Request& request : snapshot_.queue) queue.push_back(&request);
    std::ranges::sort(queue, [](const Request* a, const Request* b) { return a->rank.before(b->rank); });
    for (const Request* request : queue) consider(*request);
    return std::move(plan_);
  }

 private:
  void consider(const Request& request) {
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

  /// Each run that starts may put this person behind another who waits.
  void make_way_for_others() {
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

  /// Whoever it is kept for may be waiting for the very host memory that an arriving run holds.
  void give_up_kept_room() {
    if (std::erase_if(holdings_, [](const Holding& holding) { return holding.is_foreign; }) == 0) return;
    ledger_ = Ledger::of(snapshot_, holdings_, [](const Holding&) { return true; });
    served_.clear();
    kept_for_.clear();
    host_kept_for_.clear();
  }

  void wish_for(const Request& request) {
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

  const Device& device_of(const Option& option) const { return snapshot_.devices[option.device]; }

  /// The device whose slots and compute it would take.
  size_t seat_of(const Option& option) const {
    return option.is_absent ? snapshot_.first_cpu().value_or(option.device) : option.device;
  }

  /// An unmeasured run is not started in a sliver, where it would most likely only run out.
  Footprint least_for(const Request& request, const Option& option) const {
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
    return {std::min({device.budget * 0.25, gibibytes(4), allowed}),
            has_host ? host : first_host_reservation(snapshot_)};
  }

  Bytes least_on_host(const Request& request, const Option& option) const {
    const Footprint need = least_for(request, option);
    return need.host +
           (device_of(option).is_in_host_memory() ? need.device * static_cast<double>(request.replicas) : Bytes());
  }

  bool could_ever_hold(const Request& request, const Option& option) const {
    return least_for(request, option).device <= device_of(option).budget &&
           least_on_host(request, option) <= snapshot_.host_budget &&
           is_within(snapshot_.sharing.most, request, option);
  }

  bool is_within(Footprint allowance, const Request& request, const Option& option) const {
    const Bytes on_cards =
        device_of(option).is_gpu ? least_for(request, option).device * static_cast<double>(request.replicas) : Bytes();
    return on_cards <= allowance.device && least_on_host(request, option) <= allowance.host;
  }

  std::string over_the_most(const Request& request, const Option& option) const {
    const Footprint& most = snapshot_.sharing.most;
    const Bytes on_host = least_on_host(request, option);
    const bool is_host = on_host > ledger_.allowance().host;
    const Bytes held = is_host ? most.host - ledger_.allowance().host : most.device - ledger_.allowance().device;
    return fmt("It needs {} of {} memory, and this machine's shares.toml allows each person {} in all.{}",
               human(is_host ? on_host : least_for(request, option).device * static_cast<double>(request.replicas)),
               is_host ? "host" : "GPU", human(is_host ? most.host : most.device),
               held.is_zero() ? "" : fmt(" You hold {}.", human(held)));
  }

  std::optional<std::string> why_impossible(const Request& request) const {
    const auto able =
        std::ranges::count_if(request.options, [&](const Option& option) { return could_ever_hold(request, option); });
    if (std::cmp_greater_equal(able, request.replicas) || request.options.size() < request.replicas)
      return std::nullopt;
    const Option* largest = nullptr;
    for (const Option& option : request.options) {
      if (!could_ever_hold(request, option) &&
          (largest == nullptr || device_of(option).budget > device_of(*largest).budget))
        largest = &option;
    }
    if (largest == nullptr) return std::nullopt;
    const Footprint need = least_for(request, *largest);
    const Device& device = device_of(*largest);
    if (!is_within(snapshot_.sharing.most, request, *largest)) return over_the_most(request, *largest);
    if (need.device > device.budget)
      return fmt("It needs {}, and {} has {} in all.", human(need.device), device.name, human(device.budget));
    return fmt("It needs {} of host memory, and there is {} in all.", human(least_on_host(request, *largest)),
               human(snapshot_.host_budget));
  }

  bool has_compute_for(const Ledger& ledger, const Request& request, const Option& option) const {
    const Device& seat = snapshot_.devices[seat_of(option)];
    const Ledger::Load& load = ledger.load(seat_of(option));
    if (load.runs == 0 || seat.compute == 0 || request.is_arriving) return true;
    if (!seat.is_gpu) return has_cores_for(option.compute.cores, load.compute.cores, seat.compute);
    return has_card_for(option.compute.card, load.compute.card) &&
           has_cores_for(option.compute.cores, ledger.cores_feeding_cards(), snapshot_.cores);
  }

  static bool awaits_kin(const Ledger& ledger, const Request& request, const Option& option) {
    if (request.is_arriving || option.is_absent) return false;
    const Ledger::Load& load = ledger.load(option.device);
    return request.rank.priority < load.lent_at_priority ||
           (!option.need && std::ranges::find_first_of(load.kept_from, request.kin) != load.kept_from.end());
  }

  Obstacle obstacle(const Ledger& ledger, const Request& request, const Option& option) const {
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

  /// A later run may use a reserved device only if the first waiting run will fit once the earlier ones have ended.
  /// So gaps are filled, and its wait is still bounded.
  bool would_delay_backfiller(const Request& request, const Option& option) const {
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

  Obstacle obstacle_now(const Request& request, const Option& option) const {
    const Obstacle found = obstacle(ledger_, request, option);
    return found == Obstacle::none && would_delay_backfiller(request, option) ? Obstacle::reserved : found;
  }

  bool place(const Request& request) {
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
      room = std::min(
          room, (ledger_.free_on_host() - placement.reserved.host) * (1.0 / static_cast<double>(request.replicas)));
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

  /// A run that has lent its card takes it back from those that came after it.
  static bool outranks(const Request& request, const Holding& holding) {
    return holding.rank.priority < request.rank.priority ||
           (request.is_arriving && holding.rank.priority == request.rank.priority && holding.rank.id > request.rank.id);
  }

  /// Whom to pause on one device so that `request` fits there; nothing if that cannot be done.
  std::optional<std::vector<Holding*>> victims_on(const Request& request, const Option& option) {
    std::vector<Holding*> victims;
    const auto fits_without_them = [&] {
      const auto stays = [&](const Holding& holding) {
        return !holding.leaving && std::ranges::count(victims, &holding) == 0;
      };
      return obstacle(Ledger::of(snapshot_, holdings_, stays), request, option);
    };
    // A measurement is about to give most of its memory back.
    const Obstacle first = fits_without_them();
    if (first == Obstacle::none) return victims;
    if (first == Obstacle::measuring) return std::nullopt;
    for (Holding& holding : holdings_) {
      const bool in_the_way = first == Obstacle::host_memory || std::ranges::count(holding.devices, option.device) > 0;
      if (in_the_way && holding.preemptible && !holding.leaving && outranks(request, holding))
        victims.push_back(&holding);
    }
    if (victims.empty() || fits_without_them() != Obstacle::none) return std::nullopt;
    // Spare all that can be spared, the most deserving first.
    std::ranges::sort(victims, [](const Holding* a, const Holding* b) { return a->rank.before(b->rank); });
    for (size_t index = 0; index < victims.size();) {
      Holding* spared = victims[index];
      victims.erase(victims.begin() + static_cast<ptrdiff_t>(index));
      if (fits_without_them() != Obstacle::none)
        victims.insert(victims.begin() + static_cast<ptrdiff_t>(index++), spared);
    }
    return victims;
  }

  /// Gives the devices that are being cleared. One run is served at a time, so that none is paused in vain.
  std::vector<size_t> preempt_for(const Request& request) {
    const auto outranked = [&](const Holding& holding) { return outranks(request, holding); };
    if (clearing_ || std::ranges::none_of(holdings_, outranked)) return {};
    std::vector<std::pair<size_t, std::vector<Holding*>>> choices;
    for (const Option& option : request.options) {
      if (would_delay_backfiller(request, option)) continue;
      if (auto victims = victims_on(request, option)) choices.emplace_back(option.device, std::move(*victims));
    }
    if (choices.size() < request.replicas) return {};
    std::ranges::stable_sort(choices, {}, [](const auto& choice) { return choice.second.size(); });
    choices.resize(request.replicas);
    std::vector<size_t> cleared;
    for (const auto& [device, victims] : choices) {
      cleared.push_back(device);
      for (Holding* victim : victims) {
        if (!std::exchange(victim->leaving, true)) plan_.preemptions.push_back({victim->rank.id, request.rank.id});
      }
    }
    clearing_ = true;
    return cleared;
  }

  void backfill(const Request& request, std::vector<size_t> devices) {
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

  Wait explain(const Request& request) const {
    const RunId id = request.rank.id;
    const Option* nearest = nullptr;
    Obstacle worst = Obstacle::none;
    for (const Option& option : request.options) {
      const Obstacle found = could_ever_hold(request, option) ? obstacle_now(request, option) : Obstacle::none;
      const bool roomier =
          nearest != nullptr && found == worst && ledger_.free_on(option.device) > ledger_.free_on(nearest->device);
      if (found > worst || roomier) {
        worst = found;
        nearest = &option;
      }
    }
    if (nearest == nullptr)
      return {id, Reason::waiting_for_device, fmt("It needs {} at once.", count_of(request.replicas, "device"))};
    const Device& device = device_of(*nearest);
    const std::string& seat = snapshot_.devices[seat_of(*nearest)].name;
    const std::string neighbours = count_of(static_cast<size_t>(ledger_.load(seat_of(*nearest)).runs), "run");
    switch (worst) {
      case Obstacle::closed: return {id, Reason::waiting_for_device, fmt("{} is {}.", device.name, device.closed)};
      case Obstacle::allowance: return {id, Reason::waiting_for_memory, over_the_most(request, *nearest)};
      case Obstacle::exclusive:
        return {id, Reason::waiting_for_device,
                fmt("{} {}{}", device.name,
                    request.exclusive          ? "must be empty for it."
                    : device.is_for_one_person ? "serves one person at a time."
                                               : "is held by an exclusive run.",
                    people_on(nearest->device))};
      case Obstacle::slots: return {id, Reason::waiting_for_slot, fmt("{} is busy with {}.", seat, neighbours)};
      case Obstacle::compute: {
        const bool lacks_cores = seat == device.name && device.is_gpu &&
                                 has_card_for(nearest->compute.card, ledger_.load(nearest->device).compute.card);
        return {id, Reason::waiting_for_compute,
                lacks_cores ? "The runs on GPUs keep every core busy, and one more would only slow them."
                            : fmt("{} is kept busy by {}, and one more would only slow it.", seat, neighbours)};
      }
      case Obstacle::kin:
        return {
            id, Reason::waiting_for_measurement,
            fmt("Another run has gone first on {}, and has yet to show how much of the card it needs.", device.name)};
      case Obstacle::reserved:
        return {id, Reason::waiting_for_memory,
                fmt("{} is being kept for run {}, which is ahead of it.", device.name, label(first_waiting_->rank.id))};
      case Obstacle::measuring:
        return {id, Reason::waiting_for_memory, fmt("Another run is being measured on {}.", device.name)};
      case Obstacle::host_memory:
        return {id, Reason::waiting_for_memory,
                fmt("It needs {} of host memory, and {} is unreserved.{}", human(least_on_host(request, *nearest)),
                    human(ledger_.free_on_host()), people_on(std::nullopt))};
      default: break;
    }
    const std::string others =
        device.held_by_others < mebibytes(64) ? "" : fmt("; other programs hold {}", human(device.held_by_others));
    return {id, Reason::waiting_for_memory,
            fmt("It needs {}{}, and the most that is unreserved is {}, on {}{}.{}",
                human(least_for(request, *nearest).device), nearest->need ? "" : " in which to be measured",
                human(ledger_.free_on(nearest->device)), device.name, others,
                people_on(device.is_gpu ? std::optional(nearest->device) : std::nullopt))};
  }

  /// Whom it waits for, on that card or on the host.
  std::string people_on(std::optional<size_t> card) const {
    std::vector<std::string> holders;
    for (const Person& person : snapshot_.sharing.people) {
      Bytes held = card ? Bytes() : person.total.host;
      for (const Holding& holding : person.holdings) {
        if (card && std::ranges::count(holding.devices, *card) > 0) held += holding.reserved.device;
      }
      if (!held.is_zero()) holders.push_back(fmt("{} has {}", person.name, human(held)));
    }
    std::string kept_for = host_kept_for_;
    if (card) kept_for = kept_for_.contains(*card) ? kept_for_.at(*card) : "";
    return (holders.empty() ? "" : fmt(" There, {}.", join(holders, ", and "))) +
           (kept_for.empty() ? "" : fmt(" Room is being kept for {}, who has less of their share.", kept_for));
  }

  const Snapshot& snapshot_;
  std::vector<Holding> holdings_;
  Ledger ledger_;
  const Request* first_waiting_ = nullptr;
  Ledger backfilled_;  ///< the holdings that rank after the first waiting run
  bool clearing_ = false;
  std::set<const Wish*> served_;
  std::map<size_t, std::string> kept_for_;  ///< by card
  std::string host_kept_for_;
  Plan plan_;
};

}  // namespace

Plan plan(const Snapshot& snapshot) { return Planner(snapshot).run(); }

}  // namespace engine::scheduler
