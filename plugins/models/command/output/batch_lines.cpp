#include "batch_lines.hpp"

#include <cstdlib>
#include <numeric>
#include <utility>

#include "regex.hpp"

namespace command {
namespace {

/// As in "[10/40]" or "batch 10". A step's number may be one too, but only within an epoch.
std::optional<Regex::Match> batch_number(const std::string& text, bool has_label) {
  const std::string numbered = R"(\W*\d+(?: */ *\d+)?(*SKIP)(*FAIL))"
                               R"(|\bbatch(?:_idx)?\W{1,3}(\d+)|(?:^|[\s\[])(\d+) */ *\d+(?=[\]\s:,|])(?! \d\d:\d\d))";
  static const Regex in_epoch("(?i)(?:epoch|fold|acc|correct)[a-z_]*" + numbered);
  static const Regex alone("(?i)(?:epoch|fold|acc|correct|step|iter)[a-z_]*" + numbered);
  return (has_label ? in_epoch : alone).search(text);
}

/// AverageMeter prints "0.31 (0.35)". It also counts the batches that were not printed, and their sizes.
std::optional<double> running_average(const std::string& text, double value) {
  static const Regex pair(R"((?<![\w.])-?\d[\d.e+-]* \( *(-?\d[\d.e+-]*)\))");
  for (size_t from = 0; const auto match = pair.search(text, from); from = match->whole.end) {
    if (match->group && std::strtod(&text[match->whole.begin], nullptr) == value)
      return std::strtod(&text[match->group->begin], nullptr);
  }
  return std::nullopt;
}

}  // namespace

BatchLines::Kind BatchLines::kind_of(const std::string& text, bool has_label, bool is_held_out) {
  static const Regex validation(R"((?i)(?<![a-z])(?:val|valid[a-z]*|test[a-z]*|eval[a-z]*|dev)(?![a-z]))");
  static const Regex training(R"((?i)\btrain(?:ing)?\b(?! (?:is |has )?(?:finish|complet|done|end)))");
  static const Regex step(R"((?i)\b(?:step|iter)[a-z]*\W{1,3}\d)");
  const bool is_numbered = batch_number(text, has_label).has_value();
  if (is_held_out || validation.search(text))
    return is_numbered || (has_label && step.search(text)) ? Kind::validation_batch : Kind::ordinary;
  const bool says_training = training.search(text).has_value();
  if (is_numbered && (has_label || says_training)) return Kind::training_batch;
  return says_training ? Kind::training_summary : Kind::ordinary;
}

void BatchLines::add(Kind kind, const std::string& text, const Metrics& metrics, EpochLabel label) {
  if (!label) label = training_label_;
  if (is_training(kind)) {
    release(validation_);
    training_label_ = label;
    if (has_more_than_training_) return;
    if (kind == Kind::training_summary && training_.batch) training_ = {};
    if (kind == Kind::training_summary) release(training_);
    hold(training_, text, metrics, label);
    return;
  }
  training_ = {};
  if (!std::exchange(has_more_than_training_, true)) has_changed_source = has_reported_;
  if (kind == Kind::validation_batch) {
    hold(validation_, text, metrics, label);
    return;
  }
  const bool sums_it_up = !label || !validation_.label || validation_.label == label;
  if (validation_.is_partial() && sums_it_up) validation_ = {};
  release(validation_);
  reports.push_back({.metrics = metrics, .label = label});
}

void BatchLines::end_validation() {
  release(validation_);
  if (!training_.batch) release(training_);
}

void BatchLines::finish(bool has_succeeded) {
  if (has_succeeded || !validation_.is_partial() || validation_.has_last_batch) release(validation_);
  if (has_succeeded || !training_.batch || training_.has_last_batch) release(training_);
}

void BatchLines::hold(Group& group, const std::string& text, const Metrics& metrics, EpochLabel label) {
  static const Regex total(R"(^\d+ */ *(\d+))");
  const auto match = batch_number(text, label.has_value());
  const size_t at = match && match->group ? match->group->begin : text.size();
  const auto number_at = [&](size_t place) { return std::strtoll(text.c_str() + place, nullptr, 10); };
  const auto batch = at < text.size() ? std::optional<int64_t>(number_at(at)) : std::nullopt;
  // Such as a test's batches, after the last validation's. A numbered epoch's training is one, however it counts.
  const bool starts_again = batch && group.batch && batch <= group.batch && (&group == &validation_ || !label);
  if (group.label != label || starts_again) release(group);
  const auto out_of = total.search(std::string_view(text).substr(at));
  group.has_last_batch = out_of && out_of->group && number_at(at) + 1 >= number_at(at + out_of->group->begin);
  group.batch = batch;
  group.label = label;
  ++group.lines;
  for (const auto& [name, value] : metrics) {
    group.values[name].push_back(value);
    if (const auto average = running_average(text, value)) group.running[name] = *average;
  }
}

void BatchLines::release(Group& group) {
  const Group held = std::exchange(group, {});
  if (held.values.empty()) return;
  has_reported_ = true;
  Report& report = reports.emplace_back(Report{.label = held.label});
  for (const auto& [name, values] : held.values) {
    const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
    report.metrics[name] = values.size() > 1 && held.running.contains(name) ? held.running.at(name) : mean;
  }
}

}  // namespace command
