#pragma once

#include <set>

#include "devices/inventory.hpp"
#include "devices/monitor.hpp"
#include "launch/launcher.hpp"
#include "runs/folders.hpp"
#include "simulation/timeline.hpp"
#include "submission/environment_store.hpp"

namespace engine::simulation {

class SimulatedWorker;

/// A run's folder, with the truth about what has become of the run.
struct Folder {
  std::vector<EpochRecord> checkpoint;
  bool is_finished = false;  ///< a worker has said so
  int crashes = 0;
  std::set<int> attempts;  ///< that have begun
  int events = 0;
  bool was_preempted = false;
  bool may_be_stopped = false;
  bool is_held = false;  ///< a stop or a pause has been acknowledged, and nobody has resumed it
};

/// A program that is not the engine's.
struct OutsideProgram {
  /// Longer than the supervisor takes to notice one. None stays for less.
  static constexpr Seconds noticed_after{3};

  Bytes held;
  Seconds since{};
};

/// Cards, processes and disks. They outlive any supervisor.
class Machine final : public MachineMonitor, public Launcher, public RunFolders, public EnvironmentStore {
 public:
  static constexpr Bytes card_total = gibibytes(16);
  static constexpr Bytes card_budget = gibibytes(15);
  static constexpr int slots = 3;

  Machine(Timeline& its_timeline, size_t cards) : EnvironmentStore("/"), timeline(its_timeline), outside(cards) {}

  Inventory inventory() const;
  Bytes used_on(size_t card) const;

  std::map<unsigned, std::optional<CardReading>> read_cards() const override;
  HostMemory read_host() const override;
  std::string birth_of(int pid) const override { return workers.contains(pid) ? "born" : ""; }
  std::vector<int> process_tree(int pid) const override { return {pid}; }
  Bytes private_memory(int /*pid*/) const override { return host_per_worker; }
  ProcessorTime processor_time(const std::vector<int>& /*tree*/) const override { return {}; }
  Seconds thread_time() const override { return thread_time_ += timeline.milliseconds(5, 40); }
  CudaLoaded cuda_loaded(const std::vector<int>& /*tree*/) const override { return CudaLoaded::driver; }
  std::string owner_of(int /*pid*/) const override { return ""; }

  std::shared_ptr<Worker> launch(const Preload& preload, const wire::Job& job, WorkerEvents events) override;
  std::shared_ptr<Worker> adopt(const RunRecord& run, WorkerEvents events) override;
  std::vector<std::string> journals() const override;
  void remove_journal(const std::string& name) override { journal_files.erase(name); }

  StoredEnvironment keep(const Environment& /*environment*/, int64_t /*submission*/) const override {
    return {.shared_memory = std::to_string(boots)};
  }
  std::optional<Environment> recall(const StoredEnvironment& stored) const override {
    return stored.shared_memory == std::to_string(boots) ? std::optional(Environment{}) : std::nullopt;
  }

  void create(const fs::path& parent, RunRecord& record, const RunSpec& spec) override;
  void write_experiment(const RunRecord& /*record*/, const RunSpec& /*spec*/) override {}
  void remove(const RunRecord& record) override { folders.erase(record.token); }
  void remove_checkpoints(const RunRecord& record) override { folders.at(record.token).checkpoint.clear(); }
  void clean_up(const RunRecord& /*record*/, const RunSpec& /*spec*/) override {}
  std::string log_tail(const RunRecord& /*record*/) override { return ""; }

  Timeline& timeline;
  std::vector<OutsideProgram> outside;                      ///< by card
  std::map<int, std::shared_ptr<SimulatedWorker>> workers;  ///< those that are alive, by pid
  std::map<std::string, Folder> folders;                    ///< by token
  /// The models that have wanted nearly all of a card's budget, or more. Runs of one model share what is known of it.
  std::set<std::string> too_large;
  /// Called before a worker that is to train joins the others.
  std::function<void(const SimulatedWorker&)> on_launch;
  /// Called when it has been given its job.
  std::function<void(const SimulatedWorker&)> on_begin;
  std::map<std::string, std::vector<wire::FromWorker>> journal_files;
  int boots = 0;
  int lives = 0;  ///< of the supervisor
  /// What is planned for the supervisor is dropped with this.
  std::shared_ptr<void> life;

 private:
  static constexpr Bytes host_total = gibibytes(256);
  static constexpr Bytes host_per_worker = gibibytes(1);

  int last_pid_ = 100;
  int last_token_ = 0;
  mutable Seconds thread_time_{};
};

}  // namespace engine::simulation
