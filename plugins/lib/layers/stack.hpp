#pragma once

#include <engine_sdk/torch/model.hpp>

#include "network_spec.hpp"

// From plans to tensors.
namespace layers {

/// Registers the layers with `owner`, whose own name is `prefix` without its dot.
engine_sdk::Layers build(torch::nn::Module& owner, Plans plans, const std::string& prefix = "");

/// For a regression whose last layer, which `owner` holds, is a linear one.
engine_sdk::TargetScaling scaling_for(engine_sdk::Host host, Loss loss, const Plans& plans,
                                      const torch::nn::Module& owner);

/// Gives the loss, and records the metric that goes with it. `output` is in the target's units.
at::Tensor loss_of(Loss loss, engine_sdk::Step& step, const at::Tensor& output,
                   const engine_sdk::TargetScaling& scaling);
/// One of outputs_for, from the last layer's output.
at::Tensor prediction(Loss loss, const std::string& output, const at::Tensor& last);

}  // namespace layers
