#pragma once

#include "runs/lease.hpp"
#include "runs/runs.hpp"

namespace engine {

/// One worker's turn at a run, from its placement until its process is gone.
class Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  static void start(Runs& runs, const RunPtr& run, std::unique_ptr<ResourceLease> lease);
  /// Takes over the attempt that an earlier supervisor began. What its worker says waits for `catch_up`, since no run
  /// may be given more memory until all have said what they were last given.
  static void adopt(Runs& runs, const RunPtr& run, std::unique_ptr<ResourceLease> lease);
  Attempt(Runs& runs, const RunPtr& run, std::unique_ptr<ResourceLease> lease);

  /// Of one that is adopted: its worker has neither answered nor been found gone.
  bool is_rejoining() const { return is_rejoining_; }
  void catch_up();
  bool is_adopting() const { return backlog_.has_value(); }

  /// Has a run finish at its epoch's end, in this attempt or a later one. `message` may be empty.
  static void finish_early(Runs& runs, const RunPtr& run, const std::string& message);

  /// Tells it to save and leave, and kills it if it outlasts its grace period.
  void ask_to_stop(const StopCause& stop_cause);
  /// For holding more memory than it can be given.
  void evict(Footprint excess);
  void kill(const std::string& because);
  bool is_leaving() const { return exit_report_.stop_cause || exit_report_.ended; }

  /// Sends a command down the callback chain. Gives "" once it is carried out or else why it was not, and nothing
  /// if the worker ended first.
  Task<std::optional<std::string>> command(std::string name, json::object arguments, int64_t change);
  /// The same, without waiting.
  void tell(const std::string& name, const json::object& arguments) { send(wire::Command{0, name, arguments}); }

  void send(const wire::ToWorker& message);
  bool has_exited() const { return exited_; }
  /// It has trained to its end, and was not cut short.
  bool has_finished() const { return exit_report_.ended && AnyReason(exit_report_.ended->reason) == Reason::finished; }

 private:
  wire::Job job() const;
  WorkerEvents events();

  void hear(wire::FromWorker&& message);
  static Task<> open_when_stored(std::shared_ptr<Attempt> self);
  static Task<> kill_when_stored(std::shared_ptr<Attempt> self);
  static Task<> shorten_journal(std::shared_ptr<Attempt> self);
  void allow(Seconds period);
  void on_started(int pid);
  void on(const wire::Started& started);
  void on(const wire::Progress& progress);
  void on(const wire::Reported& reported);
  void on(const wire::Measured& measured);
  void on(const wire::Grow& grow) { lease_->on(grow); }
  void on(const wire::CardUse& use) { lease_->on(use); }
  void on(const wire::Happened& happened);
  void on(const wire::Logged& logged);
  void on(const wire::Learnt& learnt);
  void on(const wire::CommandDone& done);
  void on(const wire::Saving& saving);
  void on(const wire::NeedsTime& needs);
  void on(const wire::Ended& ended);
  void on(const wire::Provenance& actual);
  void on(const wire::Leaving& leaving) { ask_to_stop(leaving.cause); }
  void on(const wire::Rejoined& rejoined);
  void on(const wire::Described&) {}
  void on(const wire::Checked&) {}

  // attempt_end.cpp
  static Task<> conclude(std::shared_ptr<Attempt> self, Exit exit);
  Task<AttemptOutcome> settle(Exit exit);
  Task<AttemptOutcome> after_running_out(AttemptOutcome outcome);

  Runs& runs_;
  RunPtr run_;
  std::unique_ptr<ResourceLease> lease_;
  std::shared_ptr<Worker> worker_;
  Alarm grace_;
  Seconds time_needed_{};
  ExitReport exit_report_;
  Signal answered_;
  std::map<int64_t, std::string> answers_;
  int64_t last_ticket_ = 0;
  int events_noted_ = 0;
  bool has_progressed_ = false;
  std::optional<std::vector<std::function<void()>>> backlog_;
  bool is_rejoining_ = false;
  bool exited_ = false;
};

}  // namespace engine
