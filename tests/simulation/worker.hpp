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
  void open() override;
  void send(const wire::ToWorker& message) override;
  /// As by SIGKILL.
  void kill() override;
  /// It trains on if it has been given its job, and otherwise leaves.
  void lose_supervisor();
  void vanish() { plans_.reset(); }
  void rejoin(int64_t heard, WorkerEvents events);

  bool may_train() const { return is_open_ || is_connected_; }
  bool saves() const { return abilities_.saves; }

  const int pid;
  const wire::Job job;
  std::optional<size_t> card;
  Bytes held;
  Bytes promised;  ///< the last limit that was sent to it

 private:
  void after(Seconds delay, std::function<void()> call);
  void tell(wire::FromWorker message);
  void ask(wire::FromWorker question, std::function<void()> then);
  void receive(const wire::ToWorker& message);
  std::vector<wire::FromWorker>& journal() { return machine_.journal_files[journal_name(job.run, job.attempt)]; }
  Folder& folder() { return machine_.folders.at(job.token); }

  void begin();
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
  std::vector<wire::ToWorker> held_back_;
  int64_t last_serial_ = 0;
  std::optional<wire::FromWorker> question_;
  std::optional<wire::Measured> measured_;
  std::optional<wire::Progress> progress_;
  std::optional<int64_t> adopted_after_;  ///< the last serial that its adopter had heard
  bool is_connected_ = true;
  bool is_open_ = false;
  bool has_begun_ = false;

  bool is_deaf_ = false;  ///< stuck in a step, once it is told to leave
  /// What it has planned is dropped with this.
  std::shared_ptr<void> plans_ = std::make_shared<bool>();
};

/// Tells a supervisor that adopts a worker all that it has missed of one that is gone.
void replay_to_the_end(Machine& machine, const std::string& journal, int64_t heard, const WorkerEvents& events);

}  // namespace engine::simulation
