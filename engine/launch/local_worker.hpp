#pragma once

#include "launch/launcher.hpp"
#include "loop/channel.hpp"

namespace engine {

/// The supervisor's end of a worker on this machine.
class LocalWorker final : public Worker, public std::enable_shared_from_this<LocalWorker> {
 public:
  LocalWorker(Loop& loop, Fd stream, const wire::ToWorker& job, WorkerEvents events);

  void open() override;
  void send(const wire::ToWorker& message) override;
  void kill() override;

  /// 0 until it has been forked.
  int pid() const { return pid_; }
  void on_forked(int pid);
  void on_exited(const Exit& exit);

  /// Set by whoever is the process's parent.
  std::function<void()> killer;

 private:
  static Task<> listen(std::shared_ptr<LocalWorker> self);
  void deliver_messages();
  void flush();

  Loop& loop_;
  Channel stream_;
  WorkerEvents events_;
  std::string held_back_;  ///< also until it is forked, so that one given up on before then never gets its job
  bool is_open_ = false;
  std::string inbox_;
  std::string garbled_;
  int pid_ = 0;
  bool exited_ = false;
};

}  // namespace engine
