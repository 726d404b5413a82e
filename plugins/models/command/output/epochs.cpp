#include "epochs.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace command {
namespace {

// Beyond this, a program's "epochs" are really its steps.
constexpr int64_t longest_gap = 100;

}  // namespace

void Epochs::add(const Metrics& metrics, EpochLabel label) {
  if (label && *label <= recorded_) return;
  if (label) recorded_ = 0;
  const auto repeats_any_of = [&](const auto& earlier) {
    return std::ranges::any_of(metrics | std::views::keys,
                               [&](const std::string& name) { return earlier.contains(name); });
  };
  const bool has_moved_on = label && label_ && label != label_;
  if (has_moved_on || repeats_any_of(pending_)) flush(has_moved_on);
  if (has_ended_) {
    goes_on_ = label ? label == label_ : goes_on_;
    // A program that numbers its epochs would have numbered this one.
    const bool is_an_aside = label_ && !label && metrics.contains(monitor_);
    if (has_moved_on || (!goes_on_ && !is_an_aside && repeats_any_of(in_epoch_))) {
      flush(false);
      in_epoch_.clear();
      label_.reset();
      has_ended_ = goes_on_ = false;
    }
  }
  if (label) {
    // Epochs that printed no metric count too.
    const bool has_gap = in_epoch_.empty() && *label - last_label_ <= longest_gap;
    while (has_gap && ++last_label_ < *label) reports.push_back({{}, Report::Place::ends_epoch, last_label_});
    label_ = last_label_ = *label;
  }
  for (const auto& [name, value] : metrics) {
    pending_[name] = value;
    in_epoch_.insert(name);
    ++counts_[name];
  }
  if (metrics.contains(monitor_)) goes_on_ = false;
  const bool is_complete =
      std::ranges::all_of(expected_, [&](const std::string& name) { return pending_.contains(name); });
  // What trails an epoch, such as a closing test score, may be followed by nothing for a long time.
  if (is_complete || (has_ended_ && !pending_.contains(monitor_) && !goes_on_)) flush(false);
}

void Epochs::add_baseline(const Metrics& metrics) {
  for (const auto& [name, value] : metrics) ++counts_[name];
  reports.push_back({metrics, Report::Place::after_epoch});
}

void Epochs::finish(bool has_succeeded) { flush(has_succeeded && !in_epoch_.empty()); }

void Epochs::flush(bool ends_epoch) {
  ends_epoch = !has_ended_ && (ends_epoch || (monitor_.empty() ? in_epoch_ == names_ : pending_.contains(monitor_)));
  if (pending_.empty() && !ends_epoch) return;
  if (pending_.contains(monitor_)) {
    const auto names = pending_ | std::views::keys;
    expected_ = {names.begin(), names.end()};
  }
  using Place = Report::Place;
  const Place place = has_ended_ ? Place::after_epoch : ends_epoch ? Place::ends_epoch : Place::within_epoch;
  reports.push_back({std::exchange(pending_, {}), place, label_});
  has_ended_ = has_ended_ || ends_epoch;
}

}  // namespace command
