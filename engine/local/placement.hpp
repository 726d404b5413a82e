#pragma once

#include "local/reservation.hpp"
#include "runs/descriptors.hpp"
#include "runs/dispatcher.hpp"

namespace engine {

/// Shows the scheduler how this machine stands, and carries out what it decides.
class LocalPlacement final : public Placement, public RunListener {
 public:
  LocalPlacement(const Reservation::Means& means, Storage& storage, DescriptorBudget& descriptors)
      : means_(means),
        runs_(means.runs),
        ledger_(means.ledger),
        storage_(storage),
        descriptors_(descriptors),
        tidying_(means.loop) {}

  Task<std::vector<DeviceChoice>> check(const Document& document, const RunSpec& spec,
                                        const Environment& environment) override;
  void require_devices(const RunSpec& spec) const override;
  void plan(std::vector<RunPtr> queued) override;
  void recover(const RunPtr& run) override;
  void on_moved(Run& run) override;

  /// Removes the journals of attempts that are over, in a while.
  void tidy_soon();

  Task<> load_disabled();
  /// Throws a UsageError if there is no such device.
  void set_disabled(const std::string& device, bool is_disabled);
  /// A device that it lacks is kept, closed, for the runs that are still on it.
  void replace_inventory(Inventory fresh);

 private:
  /// What is asked for at every plan, and does not change while a run is queued.
  struct Candidate {
    std::vector<size_t> devices;
    std::string script;
  };

  scheduler::Option option_for(const Run& run, const Candidate& candidate, size_t index,
                               const scheduler::Snapshot& snapshot) const;
  scheduler::Request request_on(const Run& run, const Candidate& candidate, const scheduler::Snapshot& snapshot) const;
  scheduler::Request request_to_arrive(const Run& run, const scheduler::Snapshot& snapshot) const;
  std::optional<scheduler::Request> request_for(const RunPtr& run, const scheduler::Snapshot& snapshot);
  void decide(const std::vector<RunPtr>& queued);
  void start(const RunPtr& run, const scheduler::Placement& placement);
  void hold(const Run& run, Reservation& reservation);
  Task<> remove_old_journals();

  Reservation::Means means_;
  Runs& runs_;
  DeviceLedger& ledger_;
  Storage& storage_;
  DescriptorBudget& descriptors_;
  Alarm tidying_;
  std::map<RunId, Candidate> candidates_;
  std::optional<scheduler::BackfillReservation> backfill_;
  RunId wishing_{};
};

}  // namespace engine
