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
  static const Regex training(R"((?i)\btrain(?:ing)?\b)");
  static const Regex step(R"((?i)\b(?:step|iter)[a-z]*\W{1,3}\d)");
  const bool is_numbered = batch_number(text, has_label).has_value();
  if (is_held_out || validation.search(text))
    return is_numbered || (has_label && step.search(text)) ? Kind::validation_batch : Kind::ordinary;
  if (is_numbered && has_label) return Kind::training_batch;
  return training.search(text) ? Kind::training_summary : Kind::ordinary;
}

void BatchLines::add(Kind kind, const std::string& text, const Metrics& metrics, EpochLabel label) {
  if (!label) label = training_label_;
  if (kind == Kind::training_batch || kind == Kind::training_summary) {
    release(validation_);
    training_label_ = label;
    if (has_more_than_training_) return;
    if (kind == Kind::training_summary && training_.is_partial) training_ = {};
    if (kind == Kind::training_summary) release(training_);
    hold(training_, text, metrics, label);
    training_.is_partial = kind == Kind::training_batch;
    return;
  }
  training_ = {};
  has_more_than_training_ = true;
  if (kind == Kind::validation_batch) {
    hold(validation_, text, metrics, label);
    const auto number = batch_number(text, label.has_value());
    const bool is_first_batch = number && number->group && number->group->in(text) == "0";
    validation_.is_partial = is_first_batch || validation_.values.begin()->second.size() > 1;
    return;
  }
  if (validation_.is_partial && (!label || !validation_.label || validation_.label == label)) validation_ = {};
  release(validation_);
  reports.push_back({.metrics = metrics, .label = label});
}

void BatchLines::end_validation() {
  release(validation_);
  if (!training_.is_partial) release(training_);
}

void BatchLines::finish() {
  release(validation_);
  release(training_);
}

void BatchLines::hold(Group& group, const std::string& text, const Metrics& metrics, EpochLabel label) {
  if (group.label != label) release(group);
  group.label = label;
  for (const auto& [name, value] : metrics) {
    group.values[name].push_back(value);
    if (const auto average = running_average(text, value)) group.running[name] = *average;
  }
}

void BatchLines::release(Group& group) {
  const Group held = std::exchange(group, {});
  if (held.values.empty()) return;
  Report& report = reports.emplace_back(Report{.label = held.label});
  for (const auto& [name, values] : held.values) {
    const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
    report.metrics[name] = values.size() > 1 && held.running.contains(name) ? held.running.at(name) : mean;
  }
}

}  // namespace command
