#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/safetensors.hpp"

namespace engine {

/// A run's checkpoints/ folder: numbered checkpoints, and the snapshots of weights that they name.
class CheckpointDirectory {
 public:
  /// Clears away what a killed writer left, so the run's lock must be held.
  explicit CheckpointDirectory(fs::path directory);

  fs::path path_of(const std::string& file) const { return directory_ / file; }

  /// `fill` adds the arrays. `snapshots` are kept for as long as this checkpoint is.
  void write(int attempt, const std::set<std::string>& snapshots, const std::function<void(SafetensorsWriter&)>& fill);

  /// The newest that is whole, or null if there are none. Throws if none is whole, or one is of a newer format.
  std::unique_ptr<SafetensorsReader> open_newest(const std::function<void(const std::string&)>& on_damaged);

  /// What is wrong with a snapshot, or "". It is read only if there is a checksum to verify.
  std::string problem_with(const std::string& snapshot, std::optional<uint32_t> checksum) const;
  /// Deletes all but the newest `checkpoints`, and every snapshot that neither they nor `in_use` name.
  void prune(size_t checkpoints, const std::set<std::string>& in_use);

 private:
  struct Kept {
    std::string file;
    std::set<std::string> snapshots;
  };

  fs::path directory_;
  std::vector<Kept> kept_;  ///< oldest first
  int64_t last_number_ = 0;
};

}  // namespace engine
