#include "optimizer/update_rule.hpp"

#include <algorithm>
#include <cmath>
#include <engine_sdk/weight_pattern.hpp>

#include "ops/vectorised.hpp"

namespace engine_sdk::detail {
namespace {

float single(double value) { return static_cast<float>(value); }

VECTORISED void sgd(const UpdateRule& rule, size_t count, float* __restrict weights, const float* __restrict gradients,
                    float* __restrict velocity) {
  const float rate = single(rule.learning_rate);
  const float decay = single(rule.learning_rate * rule.weight_decay);
  const float momentum = single(rule.momentum);
  const bool nesterov = rule.nesterov;
  for (size_t i = 0; i < count; ++i) {
    float change = -rate * gradients[i];
    if (velocity != nullptr) {
      velocity[i] = (momentum * velocity[i]) + change;
      change = nesterov ? (momentum * velocity[i]) + change : velocity[i];
    }
    weights[i] = weights[i] - (weights[i] * decay) + change;
  }
}

VECTORISED void rmsprop(const UpdateRule& rule, size_t count, float* __restrict weights,
                        const float* __restrict gradients, float* __restrict square, float* __restrict velocity,
                        float* __restrict mean) {
  const float rate = single(rule.learning_rate);
  const float decay = single(rule.learning_rate * rule.weight_decay);
  const float momentum = single(rule.momentum);
  const float rho = single(rule.rho);
  const float fresh = single(1 - rule.rho);
  const float epsilon = single(rule.epsilon);
  for (size_t i = 0; i < count; ++i) {
    const float gradient = gradients[i];
    float variance = square[i] = (rho * square[i]) + (fresh * gradient * gradient);
    if (mean != nullptr) {
      mean[i] = (rho * mean[i]) + (fresh * gradient);
      variance -= mean[i] * mean[i];
    }
    float change = rate * gradient / std::sqrt(variance + epsilon);
    if (velocity != nullptr) change = velocity[i] = (momentum * velocity[i]) + change;
    weights[i] = weights[i] - (weights[i] * decay) - change;
  }
}

VECTORISED void adam(const UpdateRule& rule, double step, size_t count, float* __restrict weights,
                     const float* __restrict gradients, float* __restrict mean, float* __restrict square,
                     float* __restrict largest) {
  const float rate =
      single(rule.learning_rate * std::sqrt(1 - std::pow(rule.beta_2, step)) / (1 - std::pow(rule.beta_1, step)));
  const float decay = single(rule.learning_rate * rule.weight_decay);
  const float fresh_mean = single(1 - rule.beta_1);
  const float fresh_square = single(1 - rule.beta_2);
  const float epsilon = single(rule.epsilon);
  for (size_t i = 0; i < count; ++i) {
    const float gradient = gradients[i];
    mean[i] += (gradient - mean[i]) * fresh_mean;
    float variance = square[i] += ((gradient * gradient) - square[i]) * fresh_square;
    if (largest != nullptr) variance = largest[i] = variance > largest[i] ? variance : largest[i];
    weights[i] = weights[i] - (weights[i] * decay) - (rate * mean[i] / (std::sqrt(variance) + epsilon));
  }
}

Param type(const char* name, const char* help, const char* rate, const char* weight_decay, Params own) {
  const auto clip = [](const char* key, const char* what) { return param::number(key, what).within("(0, inf)"); };
  const Param pattern = param::string("", "");
  const Param group = param::table(
      "", "",
      {param::one_of("match", "Its weights, by one pattern or several", {pattern, param::array("", "", pattern)})
           .required(),
       param::number("learning_rate_scale", "Times the optimizer's rate").within("[0, inf)"),
       param::number("weight_decay", "In place of the optimizer's").within("[0, inf)")});
  own.insert(own.begin(), param::number("learning_rate", "The size of a step").within("[0, inf)").or_else(rate).live());
  own.insert(
      own.end(),
      {param::number("weight_decay", "Weights shrink by this times the rate")
           .within("[0, inf)")
           .or_else(weight_decay)
           .live(),
       clip("clipnorm", "Limit the norm of each weight's gradient"),
       clip("global_clipnorm", "Limit the norm of all gradients together"),
       clip("clipvalue", "Limit each element of each gradient"),
       param::array("no_decay", "Weights that take no decay, such as *.bias", pattern).memory_neutral(),
       param::array("groups", "Weights with a rate or a decay of their own", group).memory_neutral(),
       param::boolean("use_ema", "Validate and keep a moving average of the weights"),
       param::number("ema_momentum", "How much of that average each step keeps; by default 0.99")
           .within("[0, 1]")
           .memory_neutral(),
       param::boolean("track_gradient_norm", "Report gradient_norm, as it is before clipping").memory_neutral()});
  return param::table(name, help, std::move(own));
}

}  // namespace

Param UpdateRule::declare(const char* name) {
  const auto share = [](const char* key, const char* help, const char* value) {
    return param::number(key, help).within("[0, 1)").or_else(value);
  };
  const Param momentum = share("momentum", "How much of the last step carries on", "0.0");
  const Param epsilon =
      param::number("epsilon", "Keeps the division finite").within("(0, inf)").or_else("1e-7").memory_neutral();
  const Params adam_keys{share("beta_1", "Decay of the gradients' mean", "0.9").memory_neutral(),
                         share("beta_2", "Decay of the mean of their squares", "0.999").memory_neutral(), epsilon,
                         param::boolean("amsgrad", "Divide by the largest such mean so far").or_else("false")};
  return param::variant(
             name, "How the weights are updated",
             {type("sgd", "Gradient descent", "0.01", "0.0",
                   {momentum, param::boolean("nesterov", "Look ahead").or_else("false").memory_neutral()}),
              type("rmsprop", "RMSprop", "0.001", "0.0",
                   {share("rho", "Decay of the mean of the gradients' squares", "0.9").memory_neutral(), momentum,
                    epsilon, param::boolean("centered", "Divide by their variance instead").or_else("false")}),
              type("adam", "Adam", "0.001", "0.0", adam_keys),
              type("adamw", "Adam, with weight decay", "0.001", "0.004", adam_keys)})
      .or_else("{ type = 'adam' }");
}

UpdateRule UpdateRule::read(const Value& settings) {
  const auto number = [&](const char* key) { return settings[key].exists() ? settings[key].number() : 0.0; };
  const auto flag = [&](const char* key) { return settings[key].exists() && settings[key].boolean(); };
  const std::string name = settings["type"].string();
  UpdateRule rule{
      Kind::adam,       number("learning_rate"), number("weight_decay"),    number("momentum"), number("rho"),
      number("beta_1"), number("beta_2"),        number("epsilon"),         flag("nesterov"),   flag("centered"),
      flag("amsgrad"),  number("clipnorm"),      number("global_clipnorm"), number("clipvalue")};
  if (flag("use_ema")) rule.ema_momentum = settings["ema_momentum"].exists() ? number("ema_momentum") : 0.99;
  rule.tracks_gradient_norm = flag("track_gradient_norm");
  if (name == "sgd") rule.kind = Kind::sgd;
  if (name == "rmsprop") rule.kind = Kind::rmsprop;
  if ((rule.clipnorm > 0 ? 1 : 0) + (rule.global_clipnorm > 0 ? 1 : 0) + (rule.clipvalue > 0 ? 1 : 0) > 1) {
    settings.reject("only one of clipnorm, global_clipnorm and clipvalue can be set.");
  }
  return rule;
}

std::vector<WeightGroup> groups_of(const Value& settings, const std::vector<std::string>& weights) {
  std::vector<WeightGroup> groups(weights.size());
  const auto for_matches = [&](const Value& patterns, const auto& change) {
    for (const Value& pattern : patterns.kind() == ENGINE_VALUE_STRING ? std::vector{patterns} : patterns.items()) {
      std::string others;
      bool has_matched = false;
      for (size_t index = 0; index < weights.size(); ++index) {
        others.append(index > 0 ? ", " : "").append(weights[index]);
        if (!names_weight(pattern.string(), weights[index])) continue;
        change(groups[index]);
        has_matched = true;
      }
      if (!has_matched) pattern.reject("this matches none of the weights that are trained: " + others.append("."));
    }
  };
  // From the last, so that the first group to match a weight has it.
  for (size_t index = settings["groups"].size(); index-- > 0;) {
    const Value given = settings["groups"].at(index);
    WeightGroup own;
    if (given["learning_rate_scale"].exists()) own.learning_rate_scale = given["learning_rate_scale"].number();
    if (given["weight_decay"].exists()) own.weight_decay = given["weight_decay"].number();
    for_matches(given["match"], [&](WeightGroup& group) { group = own; });
  }
  for_matches(settings["no_decay"], [](WeightGroup& group) { group.weight_decay = 0; });
  return groups;
}

std::array<std::string, 3> UpdateRule::slot_names() const {
  const char* velocity = momentum > 0 ? "velocity" : "";
  if (kind == Kind::sgd) return {velocity, "", ""};
  if (kind == Kind::rmsprop) return {"square", velocity, centered ? "mean" : ""};
  return {"mean", "square", amsgrad ? "largest" : ""};
}

void update(const UpdateRule& rule, int64_t step, size_t count, float* weights, const float* gradients,
            const std::array<float*, 3>& slots) {
  switch (rule.kind) {
    case UpdateRule::Kind::sgd: sgd(rule, count, weights, gradients, slots[0]); break;
    case UpdateRule::Kind::rmsprop: rmsprop(rule, count, weights, gradients, slots[0], slots[1], slots[2]); break;
    case UpdateRule::Kind::adam:
      adam(rule, static_cast<double>(step), count, weights, gradients, slots[0], slots[1], slots[2]);
      break;
  }
}

}  // namespace engine_sdk::detail
