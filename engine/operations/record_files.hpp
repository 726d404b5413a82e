#pragma once

#include "sweeps/sweeps.hpp"

namespace engine {

/// Keeps the record in each run's folder up with the database: promptly for a run at rest, and now and then for one
/// that is under way.
class RecordFiles final : public RunListener, public SweepListener {
 public:
  RecordFiles(Loop& loop, Storage& storage, Runs& runs)
      : loop_(loop), storage_(storage), runs_(runs), soon_(loop), later_(loop), progressed_(loop) {}

  /// Takes up those that an earlier supervisor left behind.
  Task<> recover();
  /// Resumes when those of runs that are now at rest have been written, or the disk has been given long enough.
  Task<> flush();
  bool is_idle() const { return !is_writing_ && at_rest_.empty(); }

  void on_changed(const Run& run) override;
  void on_reported(const Run& run, const wire::Reported& reported) override;
  void on_saved(const SweepPtr& sweep) override;

 private:
  void mark(RunId id, bool is_at_rest);
  void start();
  Task<> write_all_due();
  Task<> write(RunId id);

  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  std::set<RunId> at_rest_;
  std::set<RunId> under_way_;
  std::set<RunId> changed_;       ///< those of them that have changed otherwise than by a report
  std::set<RunId> unhurried_;     ///< those that are due, and that nobody waits for
  std::optional<RunId> hurried_;  ///< the one of `at_rest_` that is being written
  bool is_writing_ = false;
  Seconds writing_time_{};
  Alarm soon_;
  Alarm later_;
  Signal progressed_;
};

}  // namespace engine
