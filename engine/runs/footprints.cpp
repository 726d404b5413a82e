#include "runs/footprints.hpp"

#include <cmath>

namespace engine {
namespace {

std::string key_on(const std::string& footprint_key, const std::string& model) { return footprint_key + " " + model; }

KnownFootprint merged(const KnownFootprint& a, const KnownFootprint& b) {
  const Bytes shard = a.shard.is_zero() || b.shard.is_zero() ? a.shard + b.shard : std::min(a.shard, b.shard);
  const Footprint peak = larger_of(a.peak, b.peak);
  return {peak,
          std::max(a.context, b.context),
          shard,
          a.is_whole || b.is_whole,
          b.has_no_context && peak.device.is_zero(),
          a.compute,
          b.can_resume};
}

ComputeShare blended(const ComputeShare& before, const ComputeShare& now) {
  const auto blend = [](std::optional<double> old, std::optional<double> fresh) {
    if (old && fresh) return std::optional((*old + *fresh) / 2);
    return fresh ? fresh : old;
  };
  return {blend(before.cores, now.cores), blend(before.card, now.card)};
}

bool differ(std::optional<double> a, std::optional<double> b) {
  return a && b ? std::abs(*a - *b) > std::max(0.2 * *a, 0.02) : a != b;
}

}  // namespace

Task<> Footprints::load() {
  return storage_.read([this](Database& database) { measured_ = database.footprints(); });
}

void Footprints::store(const std::string& key, const KnownFootprint& footprint) {
  measured_[key] = footprint;
  storage_.write([key, footprint](Database& database) { database.put_footprint(key, footprint); });
}

std::optional<KnownFootprint> Footprints::measured(const std::string& footprint_key, const std::string& model) const {
  const auto found = measured_.find(key_on(footprint_key, model));
  return found == measured_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<KnownFootprint> Footprints::of_siblings(const Run& run, const std::string& model) const {
  const auto found = run.record.sweep ? largest_.find({*run.record.sweep, model}) : largest_.end();
  return found == largest_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<scheduler::Estimate> Footprints::estimate(const Run& run, const std::string& model) const {
  if (const auto own = measured(run.spec.footprint_key, model)) return scheduler::Estimate{*own, true};
  const auto siblings = of_siblings(run, model);
  return siblings ? std::optional(scheduler::Estimate{*siblings}) : std::nullopt;
}

Footprint Footprints::to_be_safe(const Run& run, const std::string& model) const {
  const auto known = run.record.attempts == 0 ? estimate(run, model) : std::nullopt;
  if (run.spec.abilities.saves || (known && known->footprint.can_resume)) return {};
  return scheduler::cautious_peak(measured(run.spec.footprint_key, model), of_siblings(run, model));
}

void Footprints::remember(const Run& run, const std::string& model, const KnownFootprint& footprint) {
  if (run.spec.is_probe) return;
  if (const auto sweep = run.record.sweep) largest_[{*sweep, model}] = merged(largest_[{*sweep, model}], footprint);
  const auto before = measured(run.spec.footprint_key, model);
  const KnownFootprint now = merged(before.value_or(KnownFootprint{}), footprint);
  if (before && std::tie(before->peak, before->shard, before->is_whole, before->has_no_context, before->can_resume) ==
                    std::tie(now.peak, now.shard, now.is_whole, now.has_no_context, now.can_resume))
    return;
  store(key_on(run.spec.footprint_key, model), now);
}

void Footprints::guess_for_siblings(const Run& run, const std::string& model, const KnownFootprint& footprint) {
  if (const auto sweep = run.record.sweep) largest_.emplace(std::pair(*sweep, model), footprint);
}

void Footprints::raise_for_siblings(const Run& run, const std::string& model, Footprint peak) {
  const auto found = run.record.sweep ? largest_.find({*run.record.sweep, model}) : largest_.end();
  if (found == largest_.end()) return;
  KnownFootprint raised = found->second;
  raised.peak = peak;
  found->second = merged(found->second, raised);
}

ComputeShare Footprints::compute(const Run& run, const std::string& model) const {
  const ComputeShare own = measured(run.spec.footprint_key, model).value_or(KnownFootprint{}).compute;
  const auto found = run.record.sweep ? compute_of_sweeps_.find({*run.record.sweep, model}) : compute_of_sweeps_.end();
  if (found == compute_of_sweeps_.end()) return own;
  return {own.cores ? own.cores : found->second.cores, own.card ? own.card : found->second.card};
}

void Footprints::remember_compute(const Run& run, const std::string& model, const ComputeShare& share) {
  if (run.spec.is_probe) return;
  if (const auto sweep = run.record.sweep) {
    ComputeShare& of_sweep = compute_of_sweeps_[{*sweep, model}];
    of_sweep = blended(of_sweep, share);
  }
  auto known = measured(run.spec.footprint_key, model);
  if (!known) return;
  const ComputeShare before = std::exchange(known->compute, blended(known->compute, share));
  if (differ(before.cores, known->compute.cores) || differ(before.card, known->compute.card))
    store(key_on(run.spec.footprint_key, model), *known);
}

std::optional<bool> Footprints::uses_card(const std::string& script_key) const {
  const auto known = measured(script_key, "");
  return known ? std::optional(!known->has_no_context) : std::nullopt;
}

void Footprints::remember_card_use(const std::string& script_key, bool uses_it) {
  const std::optional<bool> before = uses_card(script_key);
  if (!before || (uses_it && !*before)) store(key_on(script_key, ""), {.has_no_context = !uses_it});
}

}  // namespace engine
