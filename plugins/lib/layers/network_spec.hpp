#pragma once

#include <array>
#include <engine_sdk/host.hpp>
#include <engine_sdk/param.hpp>
#include <string>
#include <vector>

// The network as arithmetic on shapes. Checking a file stops here, without a tensor.
namespace layers {

/// Of one example: (features), or (channels, height, width).
using Shape = std::vector<int64_t>;
using Pair = std::array<int64_t, 2>;

/// How a kernel or a pool moves over an image.
struct Window {
  Pair size{1, 1};
  Pair strides{1, 1};
  Pair dilation{1, 1};
  Pair padding{0, 0};  ///< on both sides together; the odd one goes at the end, as in Keras
};

struct LayerPlan {
  engine_sdk::Value settings;
  std::string type;
  std::string name;  ///< its own, or its index
  std::string activation;
  Shape input;
  Shape output;
  Window window;
};

enum class Loss : uint8_t { cross_entropy, binary_cross_entropy, mean_squared_error, mean_absolute_error, huber };

using Plans = std::vector<LayerPlan>;

engine_sdk::Param loss_key();
engine_sdk::Param layers_key(const char* name, const char* help);

Loss loss_named(const engine_sdk::Value& name);
/// What a model with that loss can predict.
std::vector<std::string> outputs_for(const engine_sdk::Value& loss);

/// "1x28x28".
std::string text(const Shape& shape);
Shape row_shape(const engine_array& array);

/// The inputs in `chosen`, or the only one.
std::vector<std::string> choose_inputs(engine_sdk::Host host, const engine_sdk::Value& chosen);
/// Rejects a layer that cannot take its input.
Plans plan_layers(const engine_sdk::Value& list, Shape input);
/// Rejects an output that does not suit the loss and the data.
void check_output(engine_sdk::Host host, const Plans& plans, const engine_sdk::Value& loss);

}  // namespace layers
