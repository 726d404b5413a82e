#pragma once

#include <engine_sdk/torch/model.hpp>
#include <engine_sdk/weight_pattern.hpp>

namespace engine_sdk::detail {

/// Carries out init.freeze. Gives the modules that must stay in evaluation mode, so that, as in Keras, a frozen
/// normalization keeps its running statistics too.
inline std::vector<std::shared_ptr<torch::nn::Module>> freeze(torch::nn::Module& model, const Value& patterns) {
  const auto parameters = model.named_parameters();
  const auto buffers = model.named_buffers();
  std::vector<std::string> names = parameters.keys();
  std::ranges::copy(buffers.keys(), std::back_inserter(names));
  for (const Value& pattern : patterns.items()) {
    if (std::ranges::none_of(names, [&](const auto& name) { return names_weight(pattern.string(), name); }))
      pattern.reject("'" + pattern.string() + "' matches none of the weights: " + c10::Join(", ", names) + ".");
  }
  const auto is_frozen = [&](const std::string& name) {
    return std::ranges::any_of(patterns.items(), [&](const Value& one) { return names_weight(one.string(), name); });
  };
  for (const auto& item : parameters) {
    if (is_frozen(item.key())) item.value().set_requires_grad(false);
  }
  std::vector<std::shared_ptr<torch::nn::Module>> still;
  for (const auto& item : model.named_modules("", false)) {
    const auto all_frozen = [&](const std::vector<std::string>& own) {
      return !own.empty() &&
             std::ranges::all_of(own, [&](const auto& name) { return is_frozen(item.key() + "." + name); });
    };
    const auto own_buffers = item.value()->named_buffers(false).keys();
    if (!own_buffers.empty() && item.value()->children().empty() &&
        (all_frozen(own_buffers) || all_frozen(item.value()->named_parameters(false).keys()))) {
      still.push_back(item.value());
    }
  }
  return still;
}

}  // namespace engine_sdk::detail
