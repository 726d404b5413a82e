// A script may use its card late, or never. This part of its reservation lends the card meanwhile, and caps the script.
#include "local/reservation.hpp"
#include "runs/attempt.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr Seconds before_lending{1};
// Of a script that is known to use its card: more than its imports take.
constexpr Seconds before_lending_if_wanted{15};
// By then a script that uses a GPU has begun to import its framework.
constexpr Seconds before_presuming{3};
// A script that holds Python's lock for longer must not hold up its neighbour.
constexpr Seconds time_to_lower_cap{2};
constexpr Bytes least_rise_of_cap = mebibytes(32);

}  // namespace

void Reservation::on(const wire::CardUse& use) {
  measurement_.asks_first = use.asks_first;
  cap_in_force_ = use.cap;
  is_asking_ = use.has_asked && !measurement_.has_asked;
  if (is_asking_) means_.footprints.remember_card_use(script_, true);
  if (is_asking_ && !measurement_.is_absent) measurement_.has_asked = true;
}

void Reservation::watch_for_context(const Sample& sample) {
  if (!awaits_context()) return;
  // One that asks first has no context until it has asked, whatever the driver cannot say.
  const bool may_have_one =
      sample.context == Context::cannot_say && (!measurement_.asks_first || measurement_.has_asked);
  if (sample.context == Context::held || may_have_one || is_counted()) {
    measurement_.has_context = true;
    means_.footprints.remember_card_use(script_, true);
    if (measurement_.is_absent) take_card_unasked(sample.gpu.value_or(Bytes()));
    means_.runs.save(run_);
    return;
  }
  if (!sample.context || measurement_.has_asked) return;
  if (!sample.has_loaded_cuda && !measurement_.asks_first && age() > before_presuming)
    means_.footprints.remember_card_use(script_, false);
  const std::optional<bool> uses_card = means_.footprints.uses_card(script_);
  const bool is_exclusive = means_.ledger.external_on(device_).mode == ComputeMode::exclusive;
  const bool could_come_back = measurement_.asks_first || uses_card == false || (!uses_card && !is_exclusive);
  const bool is_worth_lending =
      uses_card == false || (devices_.size() == 1 && age() > (uses_card ? before_lending_if_wanted : before_lending));
  if (measurement_.is_awaited && is_worth_lending && could_come_back && run_->may_lend_card()) {
    leave_card();
    means_.runs.note(*run_, "lent", fmt("It has no context on {} so far, so others may use the card.", device_.name));
  }
}

void Reservation::note_missed_card() {
  run_->has_missed_card = true;
  means_.footprints.remember_card_use(script_, true);
}

void Reservation::leave_card() {
  measurement_.is_awaited = false;
  measurement_.is_absent = true;
  measurement_.context = {};
  resize({{}, memory().reserved.host});
}

void Reservation::arrive(const scheduler::Placement& placement) {
  measurement_.is_absent = false;
  measurement_.has_asked = true;
  measurement_.is_awaited = placement.measuring;
  measurement_.context = scheduler::context_in(placement.reserved.device, {});
  awaits_grant_ = true;
  run_->record.reason = {};
  run_->record.message.clear();
  resize({placement.reserved.device, memory().reserved.host});
  placement.measuring ? limit_measuring() : deadline_.cancel();
  means_.runs.note(*run_, "reclaimed", fmt("It is about to use its GPU, {}.", description()));
  means_.ledger.update_caps();
  means_.loop.spawn(grant_card(run_->attempt));
}

Task<> Reservation::grant_card(std::shared_ptr<Attempt> attempt) {
  co_await await_room();
  awaits_grant_ = false;
  if (!attempt->has_exited()) send_limit();
}

void Reservation::take_card_unasked(Bytes seen) {
  came_unasked_ = true;
  measurement_.is_absent = false;
  measurement_.is_awaited = true;
  const auto is_measured_beside_it = [&](const auto& entry) {
    return entry.second != this && entry.second->device_.name == device_.name && entry.second->measurement_.is_awaited;
  };
  const double share =
      1.0 / static_cast<double>(1 + std::ranges::count_if(means_.ledger.reservations, is_measured_beside_it));
  means_.ledger.grow(run_->record.id, {seen, {}}, {device_.budget * share, {}});
  measurement_.context = scheduler::context_in(memory().reserved.device, {});
  send_limit();
  limit_measuring();
  means_.runs.note(*run_, "reclaimed", fmt("It has begun to use its GPU, {}.", description()));
}

std::string Reservation::kin_to_hold_back() const {
  // They would all come to the card at once, and none of them measured.
  if (measurement_.is_absent && means_.footprints.uses_card(script_) != false && !measurement_.is_done) return script_;
  return is_known_only_at_its_end() && run_->record.sweep ? label(*run_->record.sweep) : "";
}

void Reservation::update_cap(std::optional<Bytes> unreserved) {
  if (can_be_capped() && is_counted()) memory().enforcement = "cap";
  // A step that meets the cap cannot be taken again, so it is as high as it can be without harm to a neighbour.
  if (run_->resources.memory) unreserved = Bytes();
  const Bytes cap = can_be_capped() && unreserved ? std::max(limit() + *unreserved, mebibytes(1)) : Bytes();
  if (cap == cap_ || (!cap_.is_zero() && cap > cap_ && cap - cap_ < least_rise_of_cap)) return;
  cap_ = cap;
  send_limit();
}

bool Reservation::is_lowering_cap() const {
  return !cap_.is_zero() && is_counted() && (cap_in_force_.is_zero() || cap_in_force_ > cap_);
}

Task<> Reservation::await_room() {
  const auto is_in_the_way = [this](const auto& entry) {
    return entry.second->is_lowering_cap() &&
           std::ranges::find_first_of(entry.second->devices_, devices_, {}, &Device::name, &Device::name) !=
               entry.second->devices_.end();
  };
  const auto began = means_.loop.now();
  while (std::ranges::any_of(means_.ledger.reservations, is_in_the_way) &&
         means_.loop.now() - began < time_to_lower_cap)
    co_await means_.loop.sleep(Seconds(0.02));
}

}  // namespace engine
