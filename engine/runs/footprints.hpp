#pragma once

#include "runs/run.hpp"
#include "runs/storage.hpp"
#include "scheduler/sizing.hpp"

namespace engine {

/// What runs have been measured to take, on each model of device.
class Footprints {
 public:
  explicit Footprints(Storage& storage) : storage_(storage) {}
  Task<> load();

  /// By runs with this key.
  std::optional<KnownFootprint> measured(const std::string& footprint_key, const std::string& model) const;
  /// That, or else what the largest trial of its sweep took.
  std::optional<scheduler::Estimate> estimate(const Run& run, const std::string& model) const;
  /// What to keep for a run that could not be moved if it grew. 0 for one that can resume.
  Footprint to_be_safe(const Run& run, const std::string& model) const;

  /// A higher peak corrects the record, and a lower one leaves it.
  void remember(const Run& run, const std::string& model, const KnownFootprint& footprint);
  /// For the other trials of its sweep, if none has been measured.
  void guess_for_siblings(const Run& run, const std::string& model, const KnownFootprint& footprint);
  /// For those, if one has been, and this one has since grown.
  void raise_for_siblings(const Run& run, const std::string& model, Footprint peak);

  /// Of runs like it, or else of its sweep's trials.
  ComputeShare compute(const Run& run, const std::string& model) const;
  /// Moves the record towards that.
  void remember_compute(const Run& run, const std::string& model, const ComputeShare& share);

  /// Whether runs of a script make a context on their card, if any has shown. One that has decides for all.
  std::optional<bool> uses_card(const std::string& script_key) const;
  void remember_card_use(const std::string& script_key, bool uses_it);

 private:
  using SweepKey = std::pair<SweepId, std::string>;

  std::optional<KnownFootprint> of_siblings(const Run& run, const std::string& model) const;
  void store(const std::string& key, const KnownFootprint& footprint);

  Storage& storage_;
  std::map<std::string, KnownFootprint> measured_;
  std::map<SweepKey, KnownFootprint> largest_;
  std::map<SweepKey, ComputeShare> compute_of_sweeps_;
};

}  // namespace engine
