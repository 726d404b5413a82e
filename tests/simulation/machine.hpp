#pragma once

#include <set>

#include "devices/inventory.hpp"
#include "devices/monitor.hpp"
#include "launch/launcher.hpp"
#include "runs/folders.hpp"
#include "simulation/timeline.hpp"

namespace engine::simulation {

class SimulatedWorker;

/// A run's folder, with the truth about what has become of the run.
struct Folder {
  std::vector<EpochRecord> checkpoint;
  bool is_finished = false;  ///< a worker has said so
  int crashes = 0;
  bool met_unknown_orphan = false;  ///< which took the memory that it was given, and may have left unseen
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
class Machine final : public MachineMonitor, public Launcher, public RunFolders {
 public:
  static constexpr Bytes card_total = gibibytes(16);
  static constexpr Bytes card_budget = gibibytes(15);
  static constexpr int slots = 3;

  Machine(Timeline& its_timeline, size_t cards) : timeline(its_timeline), outside(cards) {}

  Inventory inventory() const;
  Bytes used_on(size_t card) const;

  std::map<unsigned, std::optional<CardReading>> read_cards() const override;
  HostMemory read_host() const override;
  std::string birth_of(int pid) const override { return workers.contains(pid) ? "born" : ""; }
  std::vector<int> process_tree(int pid) const override { return {pid}; }
  Bytes private_memory(int /*pid*/) const override { return host_per_worker; }
  void kill(int pid) override;

  std::shared_ptr<Worker> launch(const Preload& preload, const wire::Job& job, WorkerEvents events) override;

  void create(const fs::path& parent, RunRecord& record, const RunSpec& spec) override;
  void write_experiment(const RunRecord& /*record*/, const RunSpec& /*spec*/) override {}
  void remove(const RunRecord& record) override { folders.erase(record.token); }
  void remove_checkpoints(const RunRecord& record) override { folders.at(record.token).checkpoint.clear(); }
  std::string log_tail(const RunRecord& /*record*/) override { return ""; }

  Timeline& timeline;
  std::vector<OutsideProgram> outside;                      ///< by card
  std::map<int, std::shared_ptr<SimulatedWorker>> workers;  ///< those that are alive, by pid
  std::map<std::string, Folder> folders;                    ///< by token
  /// The models that have wanted nearly all of a card's budget, or more. Runs of one model share what is known of it.
  std::set<std::string> too_large;
  /// Called before a worker that is to train joins the others.
  std::function<void(const SimulatedWorker&)> on_launch;

 private:
  static constexpr Bytes host_total = gibibytes(256);
  static constexpr Bytes host_per_worker = gibibytes(1);

  int last_pid_ = 100;
  int last_token_ = 0;
};

}  // namespace engine::simulation
