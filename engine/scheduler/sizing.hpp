#pragma once

#include "scheduler/snapshot.hpp"

// How much memory a run is given, on this machine or on Slurm.
namespace engine::scheduler {

/// What a run is thought to take on one model of device.
struct Estimate {
  KnownFootprint footprint;
  bool is_measured = false;  ///< of the same experiment, and not of other points of its sweep

  /// A sweep's new point may well take more than its largest sibling did.
  Footprint likely_peak() const { return is_measured ? footprint.peak : footprint.peak * 1.5; }
};

/// What else is known of a queued run's needs.
struct Demand {
  std::optional<Estimate> estimate;
  Footprint needed;  ///< when it last ran out
  Footprint wanted;  ///< since then
  std::optional<Bytes> fixed_device;
  std::optional<Bytes> fixed_host;
  bool is_absent = false;  ///< it is expected to make no context
};

/// What to reserve on that device. Nothing if it has yet to be measured.
std::optional<Footprint> size_on(const Snapshot& snapshot, size_t device, const Demand& demand);

/// The part of a GPU reservation that is set aside for the CUDA context, until the driver says, or if it never does.
Bytes context_in(Bytes reserved, Bytes known);

/// What to expect of a whole run that cannot resume, with its validation and its export: the peak of one like it that
/// has ended, or else twice that of its first steps.
Footprint cautious_peak(const std::optional<KnownFootprint>& own, const std::optional<KnownFootprint>& siblings);

}  // namespace engine::scheduler
