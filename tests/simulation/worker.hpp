#pragma once

#include "simulation/machine.hpp"

namespace engine::simulation {

/// "plugin" saves, and asks before it grows. "script" does neither. Any other name is a callback's.
PluginDescription description_of(const std::string& name);
/// What decides its memory.
std::string model_of(const json::object& experiment);

/// A worker's side of the protocol. Its experiment's model.size and model.growth say how many MiB it takes.
class SimulatedWorker final : public Worker, public std::enable_shared_from_this<SimulatedWorker> {
 public:
  static constexpr Bytes context = mebibytes(300);

  SimulatedWorker(Machine& machine, int its_pid, wire::Job its_job, WorkerEvents events);

  void start();
  void send(const wire::ToWorker& message) override;
  /// As by SIGKILL.
  void kill() override;
  /// It saves and leaves, in its own time.
  void lose_supervisor();

  bool is_orphan() const { return !events_.exited; }
  bool saves() const { return abilities_.saves; }

  const int pid;
  const wire::Job job;
  std::optional<size_t> card;
  Bytes held;
  Bytes promised;  ///< the last limit that was sent to it
  /// False for an orphan whose pid was never stored. Only its folder's lock protects that one.
  bool is_known = true;

 private:
  void after(Seconds delay, std::function<void()> call);
  void tell(wire::FromWorker message);
  void ask(wire::FromWorker question, std::function<void()> then);
  void receive(const wire::ToWorker& message);
  Folder& folder() { return machine_.folders.at(job.token); }

  void open_folder();
  void begin_epoch();
  void take(Bytes size);
  void train();
  void report();
  bool obey();
  void end(wire::Ended ended);
  void exit(int status);

  Machine& machine_;
  Timeline& timeline_;
  WorkerEvents events_;
  Abilities abilities_;
  Bytes limit_;
  std::vector<EpochRecord> history_;
  std::optional<wire::Ended> order_;  ///< how it has been told to end
  std::function<void()> on_answer_;
  bool has_lock_ = false;
  bool is_measured_ = false;
  bool is_deaf_ = false;  ///< stuck in a step, once it is told to leave
  /// What it has planned is dropped with this.
  std::shared_ptr<void> plans_ = std::make_shared<bool>();
};

}  // namespace engine::simulation
