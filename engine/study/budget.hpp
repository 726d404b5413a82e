#pragma once

#include "study/study.hpp"

// Whether a sweep goes on.
namespace engine {

/// Whether the last point is still owed a run.
bool owes_a_repeat(const SweepRecord& sweep, const SweepConfig& config, const Study& study);
/// Whether there is a run left to make, going by the space and sweep.trials.
bool has_runs_left(const SweepRecord& sweep, const SweepConfig& config, const Study& study);

/// time_limit or target_reached, if either holds.
AnyReason budget_spent(const SweepRecord& sweep, const SweepConfig& config, const Study& study);

struct Completion {
  State state = State::completed;
  AnyReason reason;
  std::string message;
};
/// Why a sweep that is closing, or has no runs left, makes no more.
Completion why_it_ends(const SweepRecord& sweep, const SweepConfig& config);
/// The same once its trials have ended, unless they leave it with no winner to be trusted.
Completion completion_of(const SweepRecord& sweep, const SweepConfig& config, const Study& study);

/// The failure of a sweep whose trials do not use `key`.
Completion unused_parameter(const std::string& key);

}  // namespace engine
