#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace engine_sdk {

/// Layers that feed one another. Those that a model runs through this can be recomputed (fit.recompute), and are named
/// by `engine memory` and when memory runs out. Fill it in the model's constructor:
///
///   layers_.add("hidden", register_module("hidden", torch::nn::Linear(784, 64)));
///   layers_.add("relu", [](const at::Tensor& x) { return x.relu(); });
class Layers {
 public:
  /// It may use the model's parameters and buffers, and no other tensor that needs a gradient.
  using Forward = std::function<at::Tensor(const at::Tensor&)>;

  /// Weights count as the layer's if `name` is their module's full name, which a remark in brackets may follow.
  void add(std::string name, Forward forward) { layers_.push_back({std::move(name), std::move(forward)}); }

  template <class Module>
  void add(std::string name, std::shared_ptr<Module> module) {
    add(std::move(name), [module](const at::Tensor& x) { return module->forward(x); });
  }

  at::Tensor operator()(at::Tensor x) const;

  struct Layer {
    std::string name;
    Forward forward;
  };

 private:
  std::vector<Layer> layers_;
};

}  // namespace engine_sdk
