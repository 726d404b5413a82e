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

  /// A higher peak corrects the record, and a lower one leaves it.
  /// What to keep for a run that could not be moved if it grew. 0 for one that can resume.
  Footprint to_be_safe(const Run& run, const std::string& model) const;
  void remember(const Run& run, const std::string& model, const KnownFootprint& footprint);
  /// For the other trials of its sweep, if none has been measured.
  void guess_for_siblings(const Run& run, const std::string& model, const KnownFootprint& footprint);

 private:
  Storage& storage_;
  std::map<std::string, KnownFootprint> measured_;
  std::map<std::pair<SweepId, std::string>, KnownFootprint> largest_;
};

}  // namespace engine
