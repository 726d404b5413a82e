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
  void note_ending(const RunRecord& trial);
  /// Why the sweep must fail, if it must. It says so once. A few ties are common in a sweep that has more to come.
  std::optional<std::string> judge(bool has_ended);

 private:
  std::map<RunId, std::string> leftovers_;
  std::string leftover_;
  json::object first_metrics_;
  std::set<int64_t> alike_;  ///< points
  bool is_decided_ = false;
};

}  // namespace engine
