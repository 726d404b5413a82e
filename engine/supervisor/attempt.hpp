#pragma once

#include "supervisor/reservation.hpp"

namespace engine {

/// One worker's turn at a run, from its placement until its process is gone.
class Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  static void start(Supervisor& supervisor, const RunPtr& run, std::unique_ptr<Berth> berth);
  Attempt(Supervisor& supervisor, const RunPtr& run, std::unique_ptr<Berth> berth);

  /// Has a run finish at its epoch's end, in this attempt or a later one. `message` may be empty.
  static void finish_early(Supervisor& supervisor, const RunPtr& run, const std::string& message);

  /// Tells it to save and leave, and kills it if it outlasts its grace period.
  void dismiss(const Dismissal& dismissal);
  /// For holding more memory than it can be given.
  void evict(Footprint excess);
  void kill(const std::string& because);
  bool is_leaving() const { return evidence_.dismissal || evidence_.last_word; }

  /// Sends a command down the callback chain. Gives "" once it is carried out or else why it was not, and nothing
  /// if the worker ended first.
  Task<std::optional<std::string>> command(std::string name, json::object arguments, int64_t change);
  /// The same, without waiting.
  void tell(const std::string& name, const json::object& arguments) { send(wire::Command{0, name, arguments}); }

  void send(const wire::ToWorker& message);
  bool has_exited() const { return exited_; }

  /// Null unless it runs on this machine.
  Reservation* reservation() const { return dynamic_cast<Reservation*>(berth_.get()); }

 private:
  wire::Job job() const;
  void allow(Seconds period);
  void on_started(int pid);
  void on(const wire::Started& started);
  void on(const wire::Progress& progress);
  void on(const wire::Reported& reported);
  void on(const wire::Measured& measured) { berth_->on(measured); }
  void on(const wire::Grow& grow) { berth_->on(grow); }
  void on(const wire::Happened& happened);
  void on(const wire::CommandDone& done);
  void on(const wire::Saving& saving);
  void on(const wire::Ended& ended);
  void on(const wire::Described&) {}
  void on(const wire::Checked&) {}
  static Task<> conclude(std::shared_ptr<Attempt> self, Exit exit);

  Supervisor& supervisor_;
  RunPtr run_;
  std::unique_ptr<Berth> berth_;
  std::shared_ptr<Worker> worker_;
  Alarm grace_;
  Evidence evidence_;
  Signal answered_;
  std::map<int64_t, std::string> answers_;
  int64_t last_ticket_ = 0;
  int events_noted_ = 0;
  int neighbours_told_ = 0;
  bool has_progressed_ = false;
  bool is_judged_ = false;
  bool exited_ = false;
};

}  // namespace engine
