#include "text/format.hpp"
#include "worker/fit/fit.hpp"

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

void Fit::read_training_metrics() {
  metrics_are_stale_ = true;
  metrics();
  for (const auto& [key, value] : state_.hyperparameters) {
    if (const std::string name = rate_metric(key); !name.empty()) put_metric(state_.metrics, name, value);
  }
}

void Fit::report_within_epoch(bool is_in_step) {
  // What comes after an epoch's last step and before the next one's first, such as a closing test score, is that
  // epoch's.
  const bool is_late = !is_in_step && state_.batch == 0 && state_.epoch > 0;
  const int64_t epoch = state_.epoch + (is_late ? 0 : 1);
  const bool has_monitor_already = !state_.history.empty() && state_.history.back().epoch == epoch &&
                                   state_.history.back().metrics.contains(scorer_.score().monitor);
  at_report_ = true;
  state_.weights_epoch = epoch;
  checkpointer_.weights_changed();
  read_training_metrics();
  record_report(epoch, state_.step + (is_in_step ? 1 : 0));
  state_.metrics.clear();
  model_.begin(ENGINE_PHASE_TRAIN);
  const bool may_end_training =
      epoch >= host_.run().epochs && !has_monitor_already && !(is_in_step && state_.batch > 0);
  send_report(may_end_training || (due_stop() != nullptr && due_stop()->outcome != wire::Outcome::suspend));
}

void Fit::record_report(int64_t epoch, int64_t step) {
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
  tick();
  if (!adds_to_last) history.push_back({epoch, step, {}, {}, std::ssize(history) + 1 - epoch});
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
  if (is_best && model_.saves()) {
    if (!may_save()) return;
    checkpointer_.keep_as_best();
  }
  scorer_ = std::move(scored);
}

void Fit::send_report(bool is_last) {
  const EpochRecord& report = state_.history.back();
  const bool matters = state_.epoch >= report.epoch || report.metrics.contains(scorer_.score().monitor);
  const bool is_notable = matters && std::exchange(last_shown_, report.number()) != report.number();
  if (is_notable) Host::log(log_line(report));
  const wire::Reported reported{report, state_.epoch, scorer_.score(), is_notable, is_last};
  if (job_.is_judged) {
    channel_.ask(reported);
  } else {
    channel_.send(reported);
  }
}

void Fit::fail_if_diverged(const StopRequest& ending) {
  const std::string& metric = scorer_.score().diverged;
  const bool completes = ending.outcome == wire::Outcome::finish && ending.reason != "pruned";
  if (!completes || metric.empty() || has_restored_ || !chain_.guards_against_nan()) return;
  add_stop({wire::Outcome::fail, false, "nan",
            fmt("It has diverged: the last {} is not finite. A lower learning rate often helps.", metric)});
}

}  // namespace engine
