#pragma once

#include <cmath>
#include <ranges>

#include "text/format.hpp"
#include "worker/abi/model.hpp"

namespace engine {

/// The keys that may change while a run trains. Their `values` are checkpointed with the loop's state.
class Hyperparameters {
 public:
  Hyperparameters(Host& host, Model& model, std::map<std::string, double>& values)
      : host_(host), model_(model), values_(values) {}

  /// Takes the values that the run was submitted with, before any `engine set`.
  void initialize(const wire::Job& job) {
    for (const auto& key : job.live_keys) {
      std::string pointer = "/" + key;
      std::ranges::replace(pointer, '.', '/');
      values_[key] = number_of(host_.experiment().at_pointer(pointer));
    }
    for (const Change& change : job.changes | std::views::reverse) {
      if (change.from) values_[change.key] = *change.from;
    }
    initial_ = values_;
  }

  /// Gives the model those that a checkpoint has changed.
  void apply_restored() {
    for (const auto& [key, value] : values_) {
      if (initial_.contains(key) && value != initial_.at(key)) set(key, value);
    }
  }

  engine_status set(const std::string& key, double value) {
    const auto found = values_.find(key);
    if (found == values_.end()) return ENGINE_NOT_FOUND;
    if (!std::isfinite(value)) throw std::runtime_error(fmt("{} cannot be set to {}", key, value));
    if (key == "fit.epochs") {
      host_.run().epochs = static_cast<int64_t>(std::clamp(value, 1.0, 0x1p53));
    } else if (!model_.set_hyperparameter(key, value)) {
      return ENGINE_UNSUPPORTED;
    }
    found->second = value;
    return ENGINE_OK;
  }

 private:
  Host& host_;
  Model& model_;
  std::map<std::string, double>& values_;
  std::map<std::string, double> initial_;
};

}  // namespace engine
