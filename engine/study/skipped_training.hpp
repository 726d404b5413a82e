#pragma once

#include <map>
#include <set>

#include "run/record.hpp"

namespace engine {

/// Notices a script that finds an old model.pt and only scores that, so that every trial has the same result. A sweep
/// that means to score one model, as over thresholds, gets results that differ.
class SkippedTraining {
 public:
  /// The checkpoint that the trial loaded from the project, or "".
  void note_leftover(RunId trial, const std::string& leftover);
  /// Why the sweep must halt now that this trial has ended, if it must. It says so once.
  std::optional<std::string> judge(const RunRecord& trial);

 private:
  std::map<RunId, std::string> leftovers_;
  json::object first_metrics_;
  std::set<int64_t> alike_;  ///< points
  bool is_decided_ = false;
};

}  // namespace engine
