#pragma once

#include "checkpoint/directory.hpp"
#include "worker/abi/chain.hpp"
#include "worker/abi/model.hpp"
#include "worker/fit/loop_state.hpp"

namespace engine {

/// Waits for an earlier attempt to leave a run's folder. Throws if the folder is no longer that run's.
Fd lock_folder(const fs::path& directory, const std::string& token);

/// Puts a run's weights and checkpoints on disk, and gets them back. When to do so is the fit loop's business.
class Checkpointer {
 public:
  /// Locks the run's folder, waiting for an earlier attempt to leave it.
  Checkpointer(const wire::Job& job, Host& host, Model& model, Chain& chain, LoopState& state);

  /// The newest checkpoint, with the loop's state taken from it; null if there is none.
  std::unique_ptr<SafetensorsReader> open_checkpoint();
  void load(SafetensorsReader& checkpoint);
  /// Makes best.safetensors agree with the loop's state, as it may not after a crash.
  void link_best();
  void checkpoint(size_t keep);

  void weights_changed() { current_.file.clear(); }
  void snapshot(const std::string& tag);
  bool restore(const std::string& tag);
  bool has_restored() const { return has_restored_; }
  void keep_as_best();
  /// For another fit, in which those callbacks start afresh.
  void forget_snapshots_of(const std::vector<std::string>& callbacks);
  void save_weights(const fs::path& path);

 private:
  /// Gives their checksum.
  uint32_t write_weights(const fs::path& path);
  /// Forgets, with a warning, the snapshots whose files are gone or, if `thorough`, damaged.
  void forget_lost_snapshots(bool thorough);
  bool has_current_snapshot() const { return state_.snapshot_files().contains(current_.file); }

  fs::path directory_;
  int attempt_;
  Host& host_;
  Model& model_;
  Chain& chain_;
  LoopState& state_;
  Fd lock_;
  CheckpointDirectory checkpoints_;
  Snapshot current_;  ///< a snapshot of the weights as they are now, if there is one
  int snapshots_written_ = 0;
  bool has_restored_ = false;
};

}  // namespace engine
