#pragma once

#include <array>
#include <engine_sdk/host.hpp>
#include <engine_sdk/param.hpp>
#include <string>
#include <vector>

// The network as arithmetic on shapes. Checking a file stops here, without a tensor.
namespace sequential {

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

struct Blueprint {
  std::vector<std::string> inputs;
  std::vector<LayerPlan> layers;
  Loss loss = Loss::cross_entropy;
};

engine_sdk::Params declare_keys();

/// Rejects a layer that cannot take its input, and an output that does not suit the loss and the data.
Blueprint draw_up(engine_sdk::Host host);

}  // namespace sequential
