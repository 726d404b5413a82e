#include "runs/footprints.hpp"

namespace engine {
namespace {

std::string key_on(const std::string& footprint_key, const std::string& model) { return footprint_key + " " + model; }

KnownFootprint larger_of(const KnownFootprint& a, const KnownFootprint& b) {
  const Bytes shard = a.shard.is_zero() || b.shard.is_zero() ? a.shard + b.shard : std::min(a.shard, b.shard);
  return {larger_of(a.peak, b.peak), std::max(a.context, b.context), shard, a.is_whole || b.is_whole};
}

}  // namespace

Task<> Footprints::load() {
  return storage_.read([this](Database& database) { measured_ = database.footprints(); });
}

std::optional<KnownFootprint> Footprints::measured(const std::string& footprint_key, const std::string& model) const {
  const auto found = measured_.find(key_on(footprint_key, model));
  return found == measured_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<scheduler::Estimate> Footprints::estimate(const Run& run, const std::string& model) const {
  if (const auto own = measured(run.spec.footprint_key, model)) return scheduler::Estimate{*own, true};
  const auto sibling = run.record.sweep ? largest_.find({*run.record.sweep, model}) : largest_.end();
  return sibling == largest_.end() ? std::nullopt : std::optional(scheduler::Estimate{sibling->second});
}

Footprint Footprints::to_be_safe(const Run& run, const std::string& model) const {
  if (run.spec.abilities.saves) return {};
  const auto sibling = run.record.sweep ? largest_.find({*run.record.sweep, model}) : largest_.end();
  return scheduler::cautious_peak(measured(run.spec.footprint_key, model),
                                  sibling == largest_.end() ? std::nullopt : std::optional(sibling->second));
}

void Footprints::remember(const Run& run, const std::string& model, const KnownFootprint& footprint) {
  if (run.spec.is_probe) return;
  if (const auto sweep = run.record.sweep) largest_[{*sweep, model}] = larger_of(largest_[{*sweep, model}], footprint);
  const auto before = measured(run.spec.footprint_key, model);
  const KnownFootprint now = larger_of(before.value_or(KnownFootprint{}), footprint);
  if (before && before->peak == now.peak && before->shard == now.shard && before->is_whole == now.is_whole) return;
  const std::string key = key_on(run.spec.footprint_key, model);
  measured_[key] = now;
  storage_.write([key, now](Database& database) { database.put_footprint(key, now); });
}

void Footprints::guess_for_siblings(const Run& run, const std::string& model, const KnownFootprint& footprint) {
  if (const auto sweep = run.record.sweep) largest_.emplace(std::pair(*sweep, model), footprint);
}

}  // namespace engine
