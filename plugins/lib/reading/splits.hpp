#pragma once

#include <cmath>
#include <engine_sdk/own_data.hpp>
#include <engine_sdk/param.hpp>
#include <engine_sdk/weight_pattern.hpp>

// What the experiment says of a model's own data, in keys that are spelt as the engine's are.
namespace reading {

/// None must exist: by the time that weights are evaluated or used, their training data may be gone.
inline engine_sdk::Params with_split_keys(engine_sdk::Param source, engine_sdk::Params others) {
  using namespace engine_sdk::param;
  others.insert(others.begin(),
                {std::move(source), path("validation", "More of the same, to validate on"),
                 number("validation_split", "Or else this share of the source, from its end").within("[0, 1)"),
                 path("test", "More of the same, for `engine evaluate`")});
  return others;
}

inline engine_sdk::Value source_key(engine_sdk::Host host) {
  engine_sdk::Value source = host.experiment()["data"]["source"];
  if (!source.exists()) source.reject("this key is needed: the data to train on.");
  return source;
}

/// How many of the source's rows are left for training.
inline size_t training_rows(engine_sdk::Host host, size_t rows) {
  const engine_sdk::Value split = host.experiment()["data"]["validation_split"];
  if (!split.exists() || split.number() == 0) return rows;
  if (host.experiment()["data"]["validation"].exists()) split.reject("data.validation is given too. Remove one.");
  const auto held_out = static_cast<size_t>(std::llround(split.number() * static_cast<double>(rows)));
  if (held_out == 0 || held_out == rows) {
    split.reject("of " + std::to_string(rows) + " rows, that leaves none to " + (held_out == 0 ? "validate" : "train") +
                 " on.");
  }
  return rows - held_out;
}

/// The list that goes with a weight of init.weights, as words do with a softmax's rows. None if that starts afresh.
inline std::optional<engine_sdk::Texts> inherited_with(engine_sdk::Host host, const char* list, const char* weight) {
  for (const engine_sdk::Value& pattern : host.experiment()["init"]["skip"].items()) {
    if (engine_sdk::names_weight(pattern.string(), weight)) return std::nullopt;
  }
  return engine_sdk::DataServices(host).inherited(list);
}

/// What is to be evaluated or predicted.
inline std::string given_or_test(engine_sdk::Host host) {
  if (const auto given = engine_sdk::DataServices(host).given()) return *given;
  const engine_sdk::Value test = host.experiment()["data"]["test"];
  if (!test.exists()) test.reject("there is no test data. Name some here, or with --data.");
  return test.string();
}

}  // namespace reading
