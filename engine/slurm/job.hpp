#pragma once

#include "loop/channel.hpp"
#include "protocol/node_messages.hpp"
#include "slurm/queue.hpp"
#include "slurm/request.hpp"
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

  Job(Loop& loop, Queue& queue, std::string name, Seconds lease, Waiting waiting);
  void submit(Children& children, const Request& request, const Environment& environment);

  /// Starts the worker. `exited` comes only when that can write no more, even if its node cannot be reached.
  void begin(const Preload& preload, const wire::Job& job, WorkerEvents events);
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
  void signal_srun(int signal) const;

  Loop& loop_;
  Queue& queue_;
  std::string name_;
  Seconds lease_;
  Waiting waiting_;
  WorkerEvents events_;

  int srun_ = 0;
  std::optional<Channel> input_;
  std::optional<Channel> output_;
  Fd printed_;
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
