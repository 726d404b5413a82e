#include "study/skipped_training.hpp"

#include "text/format.hpp"

namespace engine {

void SkippedTraining::note_leftover(RunId trial, const std::string& leftover) {
  if (!is_decided_) leftovers_[trial] = leftover;
}

void SkippedTraining::note_ending(const RunRecord& trial) {
  if (is_decided_ || trial.state != State::completed || trial.metrics.empty()) return;
  if (alike_.empty()) first_metrics_ = trial.metrics;
  leftover_ = leftovers_[trial.id];
  // A script that takes no step counts as one.
  is_decided_ = leftover_.empty() || trial.step > 1 || trial.metrics != first_metrics_;
  alike_.insert(trial.trial.point);
}

std::optional<std::string> SkippedTraining::judge(bool has_ended) {
  constexpr size_t ties_that_halt = 10;
  if (is_decided_ || alike_.size() < (has_ended ? 2 : ties_that_halt)) return std::nullopt;
  is_decided_ = true;
  return fmt(
      "All its trials loaded {}, which was in the project already, and had the same result. If the script skips its "
      "training when it finds that file, move it away, and submit again. Otherwise `engine resume` goes on.",
      leftover_);
}

}  // namespace engine
