#include "study/skipped_training.hpp"

#include "text/format.hpp"

namespace engine {

void SkippedTraining::note_leftover(RunId trial, const std::string& leftover) {
  if (!is_decided_) leftovers_[trial] = leftover;
}

std::optional<std::string> SkippedTraining::judge(const RunRecord& trial) {
  if (is_decided_ || trial.state != State::completed || trial.metrics.empty()) return std::nullopt;
  if (alike_.empty()) first_metrics_ = trial.metrics;
  const std::string& leftover = leftovers_[trial.id];
  // A script that takes no step counts as one.
  is_decided_ = leftover.empty() || trial.step > 1 || trial.metrics != first_metrics_;
  alike_.insert(trial.trial.point);
  if (is_decided_ || alike_.size() < 2) return std::nullopt;
  is_decided_ = true;
  return fmt(
      "Its first trials loaded {0}, which an earlier run left in the project, trained nothing, and had the same "
      "result. "
      "Move that file away, and submit again. If they are meant to score it, `engine resume` goes on.",
      leftover);
}

}  // namespace engine
