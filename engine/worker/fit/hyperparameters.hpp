#pragma once

#include <cmath>
#include <ranges>

#include "text/format.hpp"
#include "worker/abi/model.hpp"
#include "worker/fit/loop_state.hpp"

namespace engine {

/// The keys that may change while a run trains. Their `values` are checkpointed with the loop's state.
class Hyperparameters {
 public:
  Hyperparameters(Host& host, Model& model, LoopState& state)
      : host_(host), model_(model), state_(state), values_(state.hyperparameters) {}

  /// Takes the values that the run was submitted with, before any `engine set`.
  void initialize(const wire::Job& job) {
    for (const auto& key : job.live_keys) {
      std::string pointer = "/" + key;
      std::ranges::replace(pointer, '.', '/');
      // A script's own learning rate is live, though the experiment has none.
      boost::system::error_code missing;
      if (const json::value* value = host_.experiment().find_pointer(pointer, missing))
        values_[key] = number_of(*value);
    }
    for (const Change& change : job.changes | std::views::reverse) {
      if (change.from) values_[change.key] = *change.from;
    }
    initial_ = values_;
  }

  /// Gives the model those that a checkpoint has changed.
  void apply_restored() {
    for (const auto& [key, value] : values_) {
      if (initial_.contains(key) && value != initial_.at(key) && !is_observed(key)) set(key, value);
    }
  }

  engine_status set(const std::string& key, double value) {
    const auto found = values_.find(key);
    if (found == values_.end()) return ENGINE_NOT_FOUND;
    if (!std::isfinite(value)) throw std::runtime_error(fmt("{} cannot be set to {}", key, value));
    if (key != "fit.epochs" && !model_.set_hyperparameter(key, value)) return ENGINE_UNSUPPORTED;
    found->second = value;
    std::erase(state_.unreported, key);
    update_plan();
    return ENGINE_OK;
  }

  void observe(const std::string& key, double value) {
    if (!is_observed(key)) state_.observed.push_back(key);
    if (values_.insert_or_assign(key, value).second) state_.unreported.push_back(key);
  }

  /// For each of a script's fits.
  int64_t most_epochs() const { return static_cast<int64_t>(std::clamp(values_.at("fit.epochs"), 1.0, 0x1p53)); }

  void update_plan() {
    const FitState& fit = state_.fit;
    const int64_t epochs = fit.epochs > 0 ? std::min(fit.epochs, most_epochs()) : most_epochs();
    engine_run& run = host_.run();
    run.epochs = epochs == unlimited_epochs ? epochs : fit.earlier_epochs + epochs;
    run.fit = fit.number;
    run.earlier_epochs = fit.earlier_epochs;
    run.earlier_steps = fit.earlier_steps;
    if (fit.number > 0) run.steps_per_epoch = fit.steps_per_epoch;
  }

 private:
  bool is_observed(const std::string& key) const { return std::ranges::count(state_.observed, key) > 0; }

  Host& host_;
  Model& model_;
  LoopState& state_;
  std::map<std::string, double>& values_;
  std::map<std::string, double> initial_;
};

}  // namespace engine
