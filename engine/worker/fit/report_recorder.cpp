#include "worker/fit/report_recorder.hpp"

#include "text/format.hpp"

namespace engine {
namespace {

constexpr size_t most_metric_names = 1000;

/// The metric under which a live key is reported, or "".
std::string rate_metric(const std::string& key) {
  const bool is_rate =
      key == "optimizer.learning_rate" || (key.starts_with("optimizers.") && key.ends_with(".learning_rate"));
  return is_rate ? key.substr(key.find('.') + 1) : "";
}

std::string log_line(const EpochRecord& record) {
  std::string line = fmt("epoch {} - {}", record.epoch, human(record.seconds));
  for (const auto& [name, value] : record.metrics)
    line += fmt(" - {}: {:.6g}", std::string_view(name), number_of(value));
  return line;
}

}  // namespace

json::object& ReportRecorder::metrics() {
  if (std::exchange(metrics_are_stale_, false)) model_.read_metrics(ENGINE_PHASE_TRAIN, state_.metrics);
  return state_.metrics;
}

void ReportRecorder::read_training_metrics() {
  metrics_are_stale_ = true;
  metrics();
  for (const auto& [key, value] : state_.hyperparameters) {
    if (const std::string name = rate_metric(key); !name.empty() && std::ranges::count(state_.unreported, key) == 0)
      put_metric(state_.metrics, name, value);
  }
}

void ReportRecorder::record(int64_t epoch, int64_t step, const std::function<bool()>& keep_best) {
  auto& history = state_.history;
  json::object fresh = state_.metrics;
  for (const auto& [key, value] : state_.hyperparameters) fresh.erase(rate_metric(key));
  // Metrics of one step make one report, unless that would overwrite any.
  const bool adds_to_last =
      !history.empty() && history.back().epoch == epoch && history.back().step >= step &&
      std::ranges::none_of(fresh, [&](const auto& metric) { return history.back().metrics.contains(metric.key()); });
  if (!adds_to_last || !fresh.empty()) {
    host_.run().epoch = epoch - 1;
    chain_.call(&engine_callback::on_epoch_end);
  }
  clock_.tick();
  if (!adds_to_last || !fresh.empty()) steps_.add_reported(step, adds_to_last ? fresh : state_.metrics);
  if (!adds_to_last)
    history.push_back(
        {epoch, step, {}, {}, std::ssize(history) + 1 - epoch, state_.fit.number, state_.fit.earlier_epochs});
  EpochRecord& report = history.back();
  report.seconds += state_.seconds - std::exchange(state_.epoch_began, state_.seconds);
  report.metrics.insert(state_.metrics.begin(), state_.metrics.end());

  Scorer scored = scorer_;
  const bool is_best = scored.add(report);
  if (scored.metric_count() > most_metric_names) {
    throw std::runtime_error(
        fmt("a run cannot have more than {} metrics. Use the same names in every epoch.", most_metric_names));
  }
  // Weights that are ruined, and so are not saved, are never the best.
  if (is_best && model_.saves() && !keep_best()) return;
  scorer_ = std::move(scored);
}

json::object ReportRecorder::summarize() {
  json::object summary = state_.after_fit;
  for (const EpochRecord& report : summary.empty() ? std::vector<EpochRecord>{} : state_.history) {
    for (const auto& metric : report.metrics) {
      if (report.fit == state_.fit.number) summary.stable_erase(metric.key());
    }
  }
  for (const auto& [name, value] : state_.summary) summary[name] = value;
  scorer_.summarize(summary);
  return summary;
}

void ReportRecorder::send(bool is_last) {
  const EpochRecord& report = state_.history.back();
  const bool matters = state_.epoch >= report.epoch || last_has_monitor();
  const bool is_notable = matters && std::exchange(last_logged_, report.number()) != report.number();
  if (is_notable) Host::log(log_line(report));
  const wire::Reported reported{report, state_.epoch, scorer_.score(), is_notable, is_last, is_judged_};
  if (is_judged_) {
    channel_.ask(reported);
  } else {
    channel_.send(reported);
  }
}

}  // namespace engine
