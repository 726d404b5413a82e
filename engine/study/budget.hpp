#pragma once

#include "study/study.hpp"

// Whether a sweep goes on.
namespace engine {

/// Whether the last point is still owed a run.
bool owes_a_repeat(const SweepRecord& sweep, const SweepConfig& config, const Study& study);
bool has_started_from(const SweepRecord& sweep, const json::object& start);
/// The first of sweep.start_from that has not been tried, or null.
const json::object* next_start(const SweepRecord& sweep, const SweepConfig& config);
/// How many points it will have tried, going by the space and sweep.trials. Nothing if neither sets a limit.
std::optional<int64_t> points_planned(const SweepRecord& sweep, const SweepConfig& config, const Study& study);
/// Whether there is a run left to make, going by those.
bool has_runs_left(const SweepRecord& sweep, const SweepConfig& config, const Study& study);

/// For the pruner, with `running` trials at once.
search::Outlook outlook_of(const SweepRecord& sweep, const SweepConfig& config, const Study& study, int64_t running);

/// What counts against sweep.epochs.
inline int64_t epochs_spent(const SweepRecord& sweep, const Study& study) {
  return sweep.removed_epochs + study.spent().epochs;
}
/// time_limit, epoch_limit or target_reached, if one holds.
AnyReason budget_spent(const SweepRecord& sweep, const SweepConfig& config, const Study& study);

struct Completion {
  State state = State::completed;
  AnyReason reason;
  std::string message;
};
/// Why a sweep that is closing, or has no runs left, makes no more.
Completion why_it_ends(const SweepRecord& sweep, const SweepConfig& config, const Study& study);
/// The same once its trials have ended, unless they leave it with no winner to be trusted.
Completion completion_of(const SweepRecord& sweep, const SweepConfig& config, const Study& study);

/// The failure of a sweep whose trials do not use `key`.
Completion unused_parameter(const std::string& key);

}  // namespace engine
