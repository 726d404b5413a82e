#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <engine_sdk/param.hpp>
#include <engine_sdk/value.hpp>
#include <optional>
#include <string>
#include <vector>

namespace engine_sdk::detail {

/// An optimizer's settings. Names, defaults and formulas are Keras's.
struct UpdateRule {
  enum class Kind : uint8_t { sgd, rmsprop, adam };

  static Param declare(const char* name);
  static UpdateRule read(const Value& settings);
  /// The table of the optimizer of that name; a model's only one has none.
  static Value settings_in(const Value& experiment, const std::string& name) {
    return name.empty() ? experiment["optimizer"] : experiment["optimizers"][name];
  }

  /// What it keeps for each weight, in the order that `update` takes them; "" for one that it does without.
  std::array<std::string, 3> slot_names() const;

  Kind kind = Kind::adam;
  double learning_rate = 0;
  double weight_decay = 0;
  double momentum = 0;
  double rho = 0;
  double beta_1 = 0;
  double beta_2 = 0;
  double epsilon = 0;
  bool nesterov = false;
  bool centered = false;
  bool amsgrad = false;
  double clipnorm = 0;  ///< 0 for none, as are the next two
  double global_clipnorm = 0;
  double clipvalue = 0;
  std::optional<double> ema_momentum;  ///< with use_ema
  bool tracks_gradient_norm = false;
};

/// How some weights' updates differ from the rest's.
struct WeightGroup {
  double learning_rate_scale = 1;
  std::optional<double> weight_decay;

  bool operator==(const WeightGroup&) const = default;
  UpdateRule applied_to(UpdateRule rule) const {
    rule.learning_rate *= learning_rate_scale;
    rule.weight_decay = weight_decay.value_or(rule.weight_decay);
    return rule;
  }
};

/// By an optimizer's `groups` and `no_decay`, one for each weight. It refuses a pattern that matches none.
std::vector<WeightGroup> groups_of(const Value& settings, const std::vector<std::string>& weights);

/// Updates `count` weights and their slots in one pass over memory. `step` counts from 1.
void update(const UpdateRule& rule, int64_t step, size_t count, float* weights, const float* gradients,
            const std::array<float*, 3>& slots);

}  // namespace engine_sdk::detail
