#pragma once

#include "runs/dispatcher.hpp"
#include "runs/footprints.hpp"
#include "runs/lease.hpp"
#include "runs/spec.hpp"
#include "slurm/job.hpp"
#include "slurm/survey.hpp"

namespace engine {

/// What Slurm has granted.
struct Grant {
  std::shared_ptr<slurm::Job> job;
  slurm::Request request;
  slurm::Offer offer;
  wire::Arrived arrival;
  int shards_a_gpu = 0;  ///< on its node
  std::string plugins;   ///< where the node finds them
};
BOOST_DESCRIBE_STRUCT(Grant, (), (request, offer, arrival, shards_a_gpu, plugins))

/// In the run's folder, which both machines see.
fs::path journal_of(const RunRecord& run);

/// One attempt's Slurm job. That cannot grow or shrink, so what is measured in it sizes later ones.
class Allocation final : public ResourceLease {
 public:
  struct Means {
    Loop& loop;
    const Config& config;
    Runs& runs;
    Footprints& footprints;
    Dispatcher& dispatcher;
    PluginCopies plugins;
  };
  Allocation(const Means& means, RunPtr run, Grant grant);

  std::vector<std::string> devices() const override;
  std::string description() const override;
  std::shared_ptr<Worker> launch(wire::Job job, WorkerEvents events) override;
  std::shared_ptr<Worker> adopt(WorkerEvents events) override;
  void on(const wire::Progress& progress) override;
  void on(const wire::Measured& measured) override;
  void on(const wire::Grow& grow) override;
  void note_eviction(Footprint excess) override { evicted_from_card_ = on_gpu() && !excess.device.is_zero(); }
  void close(bool healthy) override;
  AttemptOutcome after_running_out(const std::optional<wire::Shortage>& shortage) override;

 private:
  MemoryRecord& memory() const { return run_->record.memory; }
  bool on_gpu() const { return grant_.request.gpus > 0; }
  /// What the worker may hold on each device.
  Bytes limit() const;
  /// Memory of the host, in a footprint's terms.
  Footprint of_host(Bytes bytes) const;
  KnownFootprint known() const { return {peak_, measurement_.context, shard_}; }
  void on_pulse(const wire::Pulse& pulse);
  void note_peak(Footprint seen);
  void let_siblings_start();
  void follow_job();

  const Means& means_;
  RunPtr run_;
  Grant grant_;
  std::string model_;
  Alarm deadline_;
  Bytes shard_;
  Measurement& measurement_;
  wire::Pulse latest_;
  Footprint peak_;  ///< in this attempt

  bool evicted_from_card_ = false;
};

}  // namespace engine
