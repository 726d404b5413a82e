#include "run/scorer.hpp"

#include <cmath>
#include <engine_sdk/metric_name.hpp>
#include <ranges>

namespace engine {

std::optional<std::string> mode_of(const std::string& metric, const Directions& declared) {
  for (const std::string& name : {metric, metric.starts_with("val_") ? metric.substr(4) : metric}) {
    if (declared.contains(name)) return declared.at(name);
  }
  return engine_sdk::mode_by_name(metric);
}

std::string superlative(const std::string& mode) { return mode == "max" ? "highest" : "lowest"; }

Scorer::Scorer(const json::value& fit, Directions declared)
    : mode_(text_of(member(fit, "mode"))),
      declared_(std::move(declared)),
      is_named_(member(fit, "monitor").is_string()) {
  if (is_named_) monitor(text_of(member(fit, "monitor")));
}

void Scorer::monitor(const std::string& metric) {
  // A name that does not tell has been refused by now.
  score_ = {metric, mode_ == "auto" ? mode_of(metric, declared_).value_or("min") : mode_};
}

void Scorer::take_latest(const json::object& metrics) {
  const size_t known = latest_.size();
  for (const auto& [name, value] : metrics) {
    const bool is_new = latest_.insert_or_assign(name, number_of(value)).second;
    if (is_new && engine_sdk::is_total_loss(name)) losses_.emplace_back(name);
  }
  if (!is_named_ && latest_.size() > known) {
    const auto names = latest_ | std::views::keys;
    const std::string preferred = engine_sdk::default_monitor({names.begin(), names.end()});
    if (!preferred.empty() && preferred != score_.monitor) monitor(preferred);
  }

  const auto has_diverged = [&](const std::string& name) {
    return latest_.contains(name) && !std::isfinite(latest_.at(name));
  };
  const auto lost = std::ranges::find_if(losses_, has_diverged);
  score_.diverged = has_diverged(score_.monitor) ? score_.monitor : lost != losses_.end() ? *lost : "";
}

void Scorer::summarize(const json::object& summary) {
  EpochRecord final_figures = score_.best.value_or(position_);
  take_latest(summary);
  if (!summary.contains(score_.monitor)) return;
  for (const auto& [name, value] : summary) final_figures.metrics[name] = value;
  score_.best = std::isfinite(number_of(summary.at(score_.monitor))) ? std::optional(final_figures) : std::nullopt;
}

bool Scorer::add(const EpochRecord& report) {
  take_latest(report.metrics);
  position_ = {report.epoch, report.step, {}, {}, report.extra, report.fit, report.earlier_epochs};
  if (score_.best && score_.best->fit != report.fit && report.metrics.contains(score_.monitor)) score_.best.reset();
  const auto loss_in = [&](const EpochRecord& one) {
    return (score_.mode == "max" ? -1 : 1) * number_of(member(one.metrics, score_.monitor));
  };
  const bool is_best = std::isfinite(loss_in(report)) && (!score_.best || loss_in(report) < loss_in(*score_.best));
  if (is_best || (score_.best && score_.best->number() == report.number())) score_.best = report;
  return is_best;
}

}  // namespace engine
