#pragma once

#include "home/home.hpp"
#include "runs/descriptors.hpp"
#include "runs/dispatcher.hpp"
#include "slurm/allocation.hpp"
#include "slurm/queue.hpp"

namespace engine {

/// Hands runs to Slurm, a capped number at a time, and follows their jobs until they have nodes.
class SlurmPlacement final : public Placement, public RunListener {
 public:
  SlurmPlacement(const Allocation::Means& means, Storage& storage, DescriptorBudget& descriptors, Children& children,
                 Home home);

  // checks.cpp
  Task<Environment> environment_for_checks(Document document, Environment environment) override;
  Task<std::vector<DeviceChoice>> check(const Document& document, const RunSpec& spec,
                                        const Environment& environment) override;

  void plan(std::vector<RunPtr> queued) override;
  void recover(const RunPtr& run) override;
  /// A job that is waiting for a node is cancelled when its run leaves the queue.
  void on_moved(Run& run) override;

 private:
  struct SubmittedJob;
  using JobPtr = std::shared_ptr<SubmittedJob>;

  slurm::Settings settings_for(const RunSpec& spec, const Environment& environment) const;
  /// Lately taken. Throws if Slurm does not answer.
  Task<std::shared_ptr<const slurm::Survey>> survey(Environment environment);
  slurm::Queue& queue();
  std::string name_of(const RunRecord& record);
  void consider(const RunPtr& run, int& pending);
  Task<> renew_survey(Environment environment);
  void hold_back(const std::string& why);
  void make_job(const JobPtr& submitted);
  Task<> submit(JobPtr submitted);
  Task<> remove_journal(fs::path journal);
  void on_arrived(const JobPtr& submitted, const wire::Arrived& arrival);
  void on_never_ran(const JobPtr& submitted, const Exit& exit);
  void discard(const JobPtr& submitted);

  // polling.cpp
  void poll_within(Seconds delay);
  Task<> poll();
  void follow(SubmittedJob& submitted, const slurm::QueueEntry& entry);
  Task<> end_orphaned_jobs(std::shared_ptr<const slurm::Listing> listing);

  Allocation::Means means_;
  Storage& storage_;
  DescriptorBudget& descriptors_;
  Children& children_;
  Home home_;
  std::optional<slurm::Queue> queue_;
  std::shared_ptr<const slurm::Survey> survey_;
  Clock::time_point surveyed_at_;
  bool is_surveying_ = false;
  std::map<RunId, JobPtr> jobs_;
  std::string held_back_because_;  ///< Slurm takes no job for now
  Alarm retry_;
  Alarm next_poll_;
  Clock::time_point started_at_;
};

}  // namespace engine
