#include "logged_metrics.hpp"

#include <algorithm>
#include <engine_sdk/metric_name.hpp>
#include <ranges>
#include <sstream>

#include "../monitors.hpp"
#include "../program_services.hpp"

namespace command {
namespace {

constexpr const char* rows_array = "command/rows_logged";
// Under mixed precision a batch's loss overflows now and then, and its step is skipped.
constexpr int overflows_of_a_divergence = 3;
// Two values with no step between may be of the last weights, and then of the best.
constexpr int fewest_batches = 3;

}  // namespace

LoggedMetrics::LoggedMetrics(engine_sdk::Host host, OutputReader& reader, EpochMetrics& epoch_metrics)
    : host_(host), reader_(reader), epoch_metrics_(epoch_metrics), monitored_(monitored_metrics(host)) {}

void LoggedMetrics::load(const engine_sdk::Reader& reader) {
  if (reader.find(rows_array) != nullptr) reader.value(rows_array, unnumbered_rows_);
}

void LoggedMetrics::save(const engine_sdk::Writer& writer) const { writer.value(rows_array, unnumbered_rows_); }

void LoggedMetrics::add_row(int64_t step, const Metrics& metrics) {
  if (step < 0) step = counts_steps ? host_.run().step : ++unnumbered_rows_;
  log_by_step(host_, step, metrics);
}

bool LoggedMetrics::is_report(const std::string& name) const {
  return std::ranges::count(monitored_, name) > 0 || engine_sdk::is_validation_metric(name);
}

void LoggedMetrics::keep_latest(const Metrics& metrics) {
  for (const auto& [name, value] : metrics) {
    int& overflows = overflows_[name] = std::isfinite(value) ? 0 : overflows_[name] + 1;
    if (overflows == 0 || overflows >= overflows_of_a_divergence || is_report(name)) epoch_metrics_.set(name, value);
  }
}

void LoggedMetrics::take(const Message& message) {
  std::istringstream fields(message.rest);
  int64_t step = -1;
  (fields >> step).ignore();
  Metrics metrics;
  for (std::string field; std::getline(fields, field, '\t');) {
    const auto [name, value] = named_number({"", field});
    metrics[name] = value;
  }
  if (metrics.empty() || (reader_.has_patterns() && message.verb != "log")) return;
  has_taken_any_ = true;
  add_row(step, metrics);
  if (reader_.has_patterns() || (loop == Loop::sdk && (message.verb == "tracked" || message.verb == "validated")))
    return;
  if (message.verb == "trace") {
    std::erase_if(metrics, [](const auto& metric) { return engine_sdk::is_validation_metric(metric.first); });
  } else if (loop == Loop::unseen) {
    if (counts_steps && (message.verb == "validated" || !validated_.empty())) {
      validated_.emplace_back(step, std::move(metrics));
    } else {
      take_from_unseen_loop(step, std::move(metrics));
    }
    return;
  } else if (std::ranges::any_of(metrics, [&](const auto& metric) { return is_report(metric.first); })) {
    has_report_ = true;
  }
  keep_latest(metrics);
}

bool LoggedMetrics::end_validation() {
  if (validated_.empty()) return false;
  auto rows = std::exchange(validated_, {});
  std::map<std::string, int> counts;
  EpochMetrics means;
  for (const auto& [step, metrics] : rows) {
    for (const auto& [name, value] : metrics) {
      ++counts[name];
      means.add_sample(name, value);
    }
  }
  if (std::ranges::any_of(counts,
                          [&](const auto& one) { return one.second >= fewest_batches && is_report(one.first); }))
    rows = {{rows.back().first, means.values()}};
  for (auto& [step, metrics] : rows) take_from_unseen_loop(step, std::move(metrics));
  return true;
}

bool LoggedMetrics::releases_printed() {
  // By its second, the first would have been logged too.
  const bool is_clear =
      reader_.has_patterns() || reader_.is_idle() || !expects_a_source_ || reader_.count(reader_.monitor()) > 1;
  goes_by_printed_ = goes_by_printed_ || (is_clear && !reader_.is_idle() && reader_.count(reader_.monitor()) > 0);
  return is_clear;
}

void LoggedMetrics::take_from_unseen_loop(int64_t step, Metrics metrics) {
  const auto any_name = [&](const auto& test) { return std::ranges::any_of(metrics | std::views::keys, test); };
  // Each value of the monitor ends an epoch, as does each validation where none is named.
  const auto is_monitor = [&](const std::string& name) {
    return monitored_.empty() ? engine_sdk::is_validation_metric(name) : name == monitored_.front();
  };
  const auto is_repeated = [&](const std::string& name) { return names_in_epoch_.contains(name); };
  if (goes_by_printed_) {
    for (const std::string& name : reader_.names()) metrics.erase(name);
  } else if (any_name(is_monitor)) {
    reader_.stop_looking();
  }
  const bool is_of_last_epoch =
      !names_in_epoch_.empty() && !any_name(is_repeated) &&
      (counts_steps ? host_.run().step == its_run_step_ : step == its_own_step_ && (step >= 0 || any_name(is_monitor)));
  if (is_of_last_epoch) {
    reader_.add({metrics, Report::Place::after_epoch});
  } else if (!goes_by_printed_ && any_name(is_monitor)) {
    reader_.add({metrics, Report::Place::ends_epoch});
    names_in_epoch_.clear();
    its_own_step_ = step;
    its_run_step_ = host_.run().step;
  } else if (any_name([&](const std::string& name) { return std::ranges::count(monitored_, name) > 0; })) {
    reader_.add({metrics, Report::Place::within_epoch});
    return;
  } else {
    keep_latest(metrics);
    return;
  }
  for (const auto& [name, value] : metrics) names_in_epoch_.insert(name);
}

}  // namespace command
