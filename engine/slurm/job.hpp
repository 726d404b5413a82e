#pragma once

#include "protocol/node_messages.hpp"
#include "slurm/queue.hpp"
#include "slurm/request.hpp"
#include "slurm/srun.hpp"
#include "slurm/verdict.hpp"

namespace engine::slurm {

/// One srun, and the node agent and the worker at its far end.
class Job final : public Worker, public std::enable_shared_from_this<Job> {
 public:
  /// Until `begin`, these hear of it: it has a node, or it is over without a worker.
  struct Waiting {
    std::function<void(const wire::Arrived&)> arrived;
    std::function<void(const Exit&)> exited;
  };

  /// Its srun's streams go in `folder`.
  Job(Loop& loop, Queue& queue, const fs::path& folder, std::string name, Seconds lease, Waiting waiting);
  /// One of these two.
  ProcessRecord submit(Children& children, const Request& request, const Environment& environment);
  void adopt(const ProcessRecord& srun);

  /// Starts the worker. `exited` comes only when that can write no more, even if its node cannot be reached.
  void begin(const Preload& preload, const wire::Job& job, WorkerEvents events);
  /// In its place, for an adopted job that had begun.
  void rejoin(const fs::path& journal, int64_t heard, WorkerEvents events);
  void open() override;
  void send(const wire::ToWorker& message) override;
  /// Before `begin`, this takes it out of Slurm's queue.
  void kill() override;

  std::function<void(const wire::Pulse&)> on_pulse;
  /// With how long it will be until `exited`.
  std::function<void(Seconds)> on_lost;
  /// Just before `exited`.
  std::function<void()> on_over;

 private:
  static Task<> listen(std::shared_ptr<Job> self);
  static Task<> conclude(std::shared_ptr<Job> self, int sruns_status);
  Task<> ask_for_state();
  void deliver();
  void hear(wire::FromNode&& message);
  void tell(const wire::ToNode& message);
  void expect_word_within(Seconds patience);
  void withdraw();
  void on_arrived(const wire::Arrived& arrived);
  void on_message(wire::FromWorker&& message);
  std::function<void(int)> on_sruns_exit();

  Loop& loop_;
  Queue& queue_;
  std::string name_;
  Seconds lease_;
  Waiting waiting_;
  WorkerEvents events_;

  Srun srun_;
  std::string greeting_{wire::node_greeting};
  std::optional<std::string> held_back_;  ///< between `begin` and `open`
  // Of an adopted worker.
  fs::path journal_;
  int64_t heard_ = 0;
  bool is_rejoining_ = false;
  bool never_began_ = false;
  bool has_ended_ = false;

  std::string inbox_;
  bool is_greeted_ = false;
  bool has_begun_ = false;
  bool is_withdrawn_ = false;
  Clock::time_point heard_at_;
  Alarm silence_;
  std::optional<int> status_;  ///< the worker's
  Account account_;
};

}  // namespace engine::slurm
