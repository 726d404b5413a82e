#pragma once

#include <torch/nn/module.h>

#include <engine_sdk/torch/fused.hpp>
#include <functional>
#include <limits>
#include <map>

#include "initializers.hpp"
#include "network_spec.hpp"

namespace layers {

using Transform = std::function<at::Tensor(const at::Tensor&)>;

inline Transform activation_named(const std::string& name) {
  using at::Tensor;
  static const std::map<std::string, Transform> activations{
      {"linear", [](const Tensor& x) { return x; }},
      {"relu", [](const Tensor& x) { return at::relu(x); }},
      {"relu6", [](const Tensor& x) { return at::relu6(x); }},
      {"leaky_relu", [](const Tensor& x) { return at::leaky_relu(x, 0.2); }},
      {"elu", [](const Tensor& x) { return at::elu(x); }},
      {"selu", [](const Tensor& x) { return at::selu(x); }},
      {"gelu", [](const Tensor& x) { return at::gelu(x); }},
      {"silu", [](const Tensor& x) { return at::silu(x); }},
      {"swish", [](const Tensor& x) { return at::silu(x); }},
      {"mish", [](const Tensor& x) { return at::mish(x); }},
      {"sigmoid", [](const Tensor& x) { return at::sigmoid(x); }},
      {"tanh", [](const Tensor& x) { return at::tanh(x); }},
      {"softplus", [](const Tensor& x) { return at::softplus(x); }},
      {"softmax", [](const Tensor& x) { return at::softmax(x, 1); }},
  };
  return activations.at(name);
}

/// Convolutions and pools are faster so. The shape stays as it is, and so do the weights.
inline at::Tensor channels_last(const at::Tensor& x) {
  // With one channel the bytes are the same either way, and only the strides tell libtorch which is meant.
  if (x.size(1) == 1 && x.is_contiguous()) return x.as_strided(x.sizes(), {x.size(2) * x.size(3), 1, x.size(3), 1});
  return x.contiguous(at::MemoryFormat::ChannelsLast);
}

/// These give a tensor of their own, whose values their gradient does not need.
inline bool can_be_overwritten(const LayerPlan& plan) {
  return plan.type == "dense" || plan.type == "conv2d" || plan.type == "batch_normalization" ||
         plan.type == "max_pooling2d";
}

/// One layer. Its weights have the names and layouts of the matching PyTorch module.
class Layer : public torch::nn::Module {
 public:
  explicit Layer(const LayerPlan& plan)
      : window_(plan.window), transform_(build(plan)), activation_(activation_named(plan.activation)) {
    if (plan.activation == "relu" && can_be_overwritten(plan))
      activation_ = [](const at::Tensor& x) { return x.relu_(); };
    if (plan.activation == "relu" && plan.type == "dense") activation_ = activation_named("linear");
  }

  at::Tensor forward(const at::Tensor& input) const { return activation_(transform_(input)); }

 private:
  Transform build(const LayerPlan& plan) {
    using at::Tensor;
    const std::string& type = plan.type;
    if (type == "dense") {
      add_kernel(plan, {plan.output[0], plan.input[0]});
      return [this, relu = plan.activation == "relu"](const Tensor& x) {
        return engine_sdk::dense(x, weight_, bias_, relu);
      };
    }
    if (type == "conv2d") {
      const int64_t groups = plan.settings["groups"].integer();
      add_kernel(plan, {plan.output[0], plan.input[0] / groups, window_.size[0], window_.size[1]});
      return [this, groups](const Tensor& x) { return convolve(x, groups); };
    }
    if (type.ends_with("_normalization")) return build_normalization(plan);
    if (type == "max_pooling2d") {
      return [this](const Tensor& x) {
        return engine_sdk::max_pool(padded(x, -std::numeric_limits<double>::infinity()), window_.size, window_.strides);
      };
    }
    if (type == "average_pooling2d") return [this](const Tensor& x) { return average(x); };
    if (type == "global_max_pooling2d") return [](const Tensor& x) { return x.amax({2, 3}); };
    if (type == "global_average_pooling2d") return [](const Tensor& x) { return x.mean({2, 3}); };
    if (type == "dropout")
      return [this, rate = plan.settings["rate"].number()](const Tensor& x) {
        return at::dropout(x, rate, is_training());
      };
    if (type == "flatten") return [](const Tensor& x) { return x.flatten(1); };
    return activation_named("linear");
  }

  void add_kernel(const LayerPlan& plan, at::IntArrayRef shape) {
    weight_ = register_parameter("weight", initial(plan.settings["kernel_initializer"].string(), shape));
    if (plan.settings["use_bias"].boolean())
      bias_ = register_parameter("bias", initial(plan.settings["bias_initializer"].string(), {shape[0]}));
  }

  Transform build_normalization(const LayerPlan& plan) {
    const int64_t channels = plan.input[0];
    const double epsilon = plan.settings["epsilon"].number();
    weight_ = register_parameter("weight", at::ones({channels}));
    bias_ = register_parameter("bias", at::zeros({channels}));
    if (plan.type == "layer_normalization") {
      return [this, channels, epsilon](const at::Tensor& x) {
        return at::layer_norm(x.movedim(1, -1), {channels}, weight_, bias_, epsilon).movedim(-1, 1);
      };
    }
    mean_ = register_buffer("running_mean", at::zeros({channels}));
    variance_ = register_buffer("running_var", at::ones({channels}));
    batches_ = register_buffer("num_batches_tracked", at::zeros({}, at::kLong));
    return [this, channels, epsilon, fresh = 1 - plan.settings["momentum"].number()](const at::Tensor& x) {
      // An epoch's last batch may be a single row, which has no variance.
      const bool learns = is_training() && x.numel() > channels;
      if (!learns) return at::batch_norm(x, weight_, bias_, mean_, variance_, false, fresh, epsilon, true);
      batches_.add_(1);
      return engine_sdk::batch_norm(x, weight_, bias_, mean_, variance_, fresh, epsilon);
    };
  }

  at::Tensor padded(const at::Tensor& x, double with) const {
    const auto [rows, columns] = window_.padding;
    return rows == 0 && columns == 0
               ? x
               : at::constant_pad_nd(x, {columns / 2, columns - (columns / 2), rows / 2, rows - (rows / 2)}, with);
  }

  at::Tensor convolve(const at::Tensor& x, int64_t groups) const {
    const auto [rows, columns] = window_.padding;
    const bool is_even = rows % 2 == 0 && columns % 2 == 0;
    return at::conv2d(channels_last(is_even ? x : padded(x, 0)), weight_, bias_, window_.strides,
                      is_even ? Pair{rows / 2, columns / 2} : Pair{}, window_.dilation, groups);
  }

  at::Tensor average(const at::Tensor& x) const {
    at::Tensor means = at::avg_pool2d(padded(x, 0), window_.size, window_.strides);
    if (window_.padding == Pair{}) return means;
    // The padding does not count towards a mean.
    return means / at::avg_pool2d(padded(at::ones({1, 1, x.size(2), x.size(3)}, x.options()), 0), window_.size,
                                  window_.strides);
  }

  Window window_;
  at::Tensor weight_;
  at::Tensor bias_;
  at::Tensor mean_;
  at::Tensor variance_;
  at::Tensor batches_;
  Transform transform_;
  Transform activation_;
};

}  // namespace layers
