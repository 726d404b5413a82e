#include "watched_epochs.hpp"

#include <algorithm>

namespace command {
namespace {

bool begins_epoch(const Report& report) {
  return report.place == Report::Place::ends_epoch || (report.place == Report::Place::within_epoch && report.label);
}

}  // namespace

std::optional<uint32_t> WatchedEpochs::next(bool has_exited) {
  using enum Report::Place;
  if (reader_.reports().empty()) return std::nullopt;
  const Report& report = reader_.reports().front();
  const engine_run& run = host_.run();
  const bool is_last = run.epoch + 1 >= run.epochs;
  if (holds_last_epoch && (is_last ? begins_epoch(report) : report.place != after_epoch)) {
    const bool is_surplus =
        is_last && !ends_by_itself() && reader_.is_surely_an_epoch(report, run.epochs - earlier_models_epochs_);
    // One too many may be a validation before training, or a summary after it. Two are not.
    const bool overruns = is_surplus && has_two_more_epochs();
    if (is_surplus && !overruns && !has_exited) return std::nullopt;
    if (overruns)
      host_.record_event(
          "warning",
          "It went on past fit.epochs, so it is sent SIGTERM. To have it end by itself, pass it {fit.epochs}.");
    if (is_last && !overruns) plan_epochs(host_, run.epoch + 2);
    holds_last_epoch = false;
    return ENGINE_EPOCH_DONE;
  }
  const Report::Place place = report.place;
  has_new_model_ = reader_.take_change_of_source() || has_new_model_;
  if (place != after_epoch && std::exchange(has_new_model_, false) && run.epoch > 0) return ENGINE_FIT_BEGAN;
  for (const auto& [name, value] : report.metrics) metrics_.set(name, value);
  reader_.reports().pop_front();
  holds_last_epoch = holds_last_epoch || (place == ends_epoch && is_last);
  if (holds_last_epoch || place == within_epoch) return run.batch > 0 ? ENGINE_REPORTED : ENGINE_REPORTED_IN_STEP;
  return place == ends_epoch ? ENGINE_EPOCH_DONE : ENGINE_REPORTED;
}

bool WatchedEpochs::begin_model() {
  const engine_run& run = host_.run();
  has_new_model_ = true;
  const int64_t trained = run.epoch + (holds_last_epoch ? 1 : 0);
  const int64_t more = trained - std::exchange(earlier_models_epochs_, trained);
  if (more > 0 && run.epochs != unlimited_epochs) plan_epochs(host_, run.epochs + more);
  return std::exchange(holds_last_epoch, false);
}

/// It was told how many epochs to train, and may print more reports than that, such as one before the first.
bool WatchedEpochs::ends_by_itself() const {
  return invocation_.placeholders.contains("fit.epochs") &&
         host_.run().epochs >= host_.experiment()["fit"]["epochs"].integer();
}

bool WatchedEpochs::has_two_more_epochs() const {
  const auto& reports = reader_.reports();
  const auto first = std::ranges::find(reports, Report::Place::ends_epoch, &Report::place);
  return first != reports.end() && std::any_of(first + 1, reports.end(), begins_epoch);
}

bool WatchedEpochs::reports_another_epoch() {
  std::erase_if(reader_.reports(), [](const Report& report) { return !begins_epoch(report); });
  return !reader_.reports().empty();
}

}  // namespace command
