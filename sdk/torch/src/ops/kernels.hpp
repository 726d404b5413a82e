#pragma once

#include <array>
#include <cstdint>

// Loops over plain arrays, for the fused operations.
namespace engine_sdk::detail {

void scale_bytes(const uint8_t* from, int64_t count, float scale, float* to);

/// `bias` may be null.
void add_bias(float* values, int64_t rows, int64_t columns, const float* bias, bool relu);
/// Zeroes the gradient where a ReLU's `output` is zero.
void mask_gradient(const float* gradient, const float* output, int64_t count, float* masked);
void sum_rows(const float* values, int64_t rows, int64_t columns, float* sums);

struct Scores {
  double loss = 0;
  double accuracy = 0;
};
/// Means over the rows. `gradient`, that of the loss, may be null.
Scores score_logits(const float* logits, const int64_t* classes, int64_t rows, int64_t columns, float* gradient);

/// A batch norm's backward pass, over rows with a number for each channel.
struct Normalized {
  int64_t channels = 0;
  const float* input = nullptr;
  const float* mean = nullptr;
  const float* gradient = nullptr;  ///< of the output
};
/// Adds each channel's gradients to `sums`, and after those, its gradients times the centred input.
void sum_normalized(const Normalized& batch, int64_t first_row, int64_t end_row, double* sums);
/// `terms` has three numbers for each channel, a kind at a time: factors of the gradient and of the centred input, and
/// a constant.
void unnormalize(const Normalized& batch, int64_t first_row, int64_t end_row, const float* terms,
                 float* input_gradient);

/// A max pool of up to 256 pixels, over images with eight or more channels, last. Each pair is height and width.
struct Pool {
  int64_t channels = 0;
  std::array<int64_t, 2> input{};
  std::array<int64_t, 2> output{};
  std::array<int64_t, 2> size{};
  std::array<int64_t, 2> strides{};
};
/// Rows count through the outputs of all the images. `places` says where in its window each output was.
void pool_rows(const Pool& pool, int64_t first_row, int64_t end_row, const float* images, float* pooled,
               uint8_t* places);
/// Writes the whole gradient of one image.
void unpool_image(const Pool& pool, const float* pooled_gradient, const uint8_t* places, float* gradient);

}  // namespace engine_sdk::detail
