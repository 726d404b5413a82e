#include "ops/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "ops/vectorised.hpp"

namespace engine_sdk::detail {
namespace {

/// From a window's corner to each of its pixels.
std::array<int64_t, 256> window_offsets(const Pool& pool) {
  std::array<int64_t, 256> offsets{};
  for (int64_t place = 0; place < pool.size[0] * pool.size[1]; ++place)
    offsets[place] = ((place / pool.size[1] * pool.input[1]) + (place % pool.size[1])) * pool.channels;
  return offsets;
}

}  // namespace

VECTORISED void scale_bytes(const uint8_t* __restrict from, int64_t count, float scale, float* __restrict to) {
  for (int64_t at = 0; at < count; ++at) to[at] = static_cast<float>(from[at]) * scale;
}

VECTORISED void add_bias(float* __restrict values, int64_t rows, int64_t columns, const float* __restrict bias,
                         bool relu) {
  for (int64_t row = 0; row < rows; ++row, values += columns) {
    for (int64_t at = 0; at < columns; ++at) {
      const float sum = bias != nullptr ? values[at] + bias[at] : values[at];
      // So written that a NaN stays one.
      values[at] = relu && sum < 0 ? 0 : sum;
    }
  }
}

VECTORISED void mask_gradient(const float* __restrict gradient, const float* __restrict output, int64_t count,
                              float* __restrict masked) {
  for (int64_t at = 0; at < count; ++at) {
    const float value = gradient[at];
    masked[at] = output[at] <= 0 ? 0 : value;
  }
}

VECTORISED void sum_rows(const float* __restrict values, int64_t rows, int64_t columns, float* __restrict sums) {
  std::fill_n(sums, columns, 0.0F);
  for (int64_t row = 0; row < rows; ++row, values += columns) {
    for (int64_t at = 0; at < columns; ++at) sums[at] += values[at];
  }
}

Scores score_logits(const float* logits, const int64_t* classes, int64_t rows, int64_t columns, float* gradient) {
  Scores sums;
  const float share = 1 / static_cast<float>(rows);
  for (int64_t row = 0; row < rows; ++row, logits += columns) {
    const float* largest = std::max_element(logits, logits + columns);
    float* slopes = gradient != nullptr ? gradient + (row * columns) : nullptr;
    float total = 0;
    for (int64_t at = 0; at < columns; ++at) {
      const float odds = std::exp(logits[at] - *largest);
      total += odds;
      if (slopes != nullptr) slopes[at] = odds;
    }
    sums.loss += std::log(total) + (*largest - logits[classes[row]]);
    sums.accuracy += largest - logits == classes[row] ? 1 : 0;
    if (slopes == nullptr) continue;
    for (int64_t at = 0; at < columns; ++at)
      slopes[at] = ((slopes[at] / total) - (at == classes[row] ? 1.0F : 0.0F)) * share;
  }
  return {sums.loss / static_cast<double>(rows), sums.accuracy / static_cast<double>(rows)};
}

VECTORISED void sum_normalized(const Normalized& batch, int64_t first_row, int64_t end_row, double* sums) {
  // Few enough for a float to sum them well.
  constexpr int64_t stretch = 256;
  const int64_t channels = batch.channels;
  std::vector<float> partial(static_cast<size_t>(2 * channels));
  float* __restrict plain = partial.data();
  float* __restrict weighted = plain + channels;
  for (int64_t first = first_row; first < end_row; first += stretch) {
    for (int64_t row = first; row < std::min(first + stretch, end_row); ++row) {
      const float* input = batch.input + (row * channels);
      const float* gradient = batch.gradient + (row * channels);
      for (int64_t at = 0; at < channels; ++at) {
        plain[at] += gradient[at];
        weighted[at] += gradient[at] * (input[at] - batch.mean[at]);
      }
    }
    for (int64_t at = 0; at < channels; ++at) {
      sums[at] += std::exchange(plain[at], 0.0F);
      sums[channels + at] += std::exchange(weighted[at], 0.0F);
    }
  }
}

VECTORISED void unnormalize(const Normalized& batch, int64_t first_row, int64_t end_row, const float* terms,
                            float* __restrict input_gradient) {
  const int64_t channels = batch.channels;
  for (int64_t row = first_row * channels; row < end_row * channels; row += channels) {
    for (int64_t at = 0; at < channels; ++at) {
      input_gradient[row + at] = (batch.gradient[row + at] * terms[at]) +
                                 ((batch.input[row + at] - batch.mean[at]) * terms[channels + at]) +
                                 terms[(2 * channels) + at];
    }
  }
}

VECTORISED void pool_rows(const Pool& pool, int64_t first_row, int64_t end_row, const float* images, float* pooled,
                          uint8_t* places) {
  using Floats = float __attribute__((vector_size(32)));
  using Integers = int32_t __attribute__((vector_size(32)));
  using Bytes = uint8_t __attribute__((vector_size(8)));
  constexpr int64_t lanes = 8;
  const int64_t channels = pool.channels;
  const auto offsets = window_offsets(pool);
  const auto window = static_cast<int32_t>(pool.size[0] * pool.size[1]);
  for (int64_t row = first_row; row < end_row; ++row) {
    const int64_t top = (row / pool.output[0] * pool.input[0]) + (row % pool.output[0] * pool.strides[0]);
    for (int64_t column = 0; column < pool.output[1]; ++column) {
      const float* corner = images + (((top * pool.input[1]) + (column * pool.strides[1])) * channels);
      const int64_t out = ((row * pool.output[1]) + column) * channels;
      for (int64_t next = 0; next < channels; next += lanes) {
        // The last group may overlap the one before.
        const int64_t first = std::min(next, channels - lanes);
        Floats best;
        Floats value;
        Integers found{};
        std::memcpy(&best, corner + first, sizeof best);
        for (int32_t place = 1; place < window; ++place) {
          std::memcpy(&value, corner + offsets[place] + first, sizeof value);
          // Only a NaN is not at most infinity, and it wins.
          const Integers wins = (value > best) | ~(value <= INFINITY);
          best = wins ? value : best;
          found = wins ? Integers{} + place : found;
        }
        const Bytes narrow = __builtin_convertvector(found, Bytes);
        std::memcpy(pooled + out + first, &best, sizeof best);
        std::memcpy(places + out + first, &narrow, sizeof narrow);
      }
    }
  }
}

VECTORISED void unpool_image(const Pool& pool, const float* __restrict pooled_gradient,
                             const uint8_t* __restrict places, float* __restrict gradient) {
  const int64_t channels = pool.channels;
  const int64_t line = pool.input[1] * channels;
  std::fill_n(gradient, pool.input[0] * line, 0.0F);
  const auto offsets = window_offsets(pool);
  for (int64_t row = 0; row < pool.output[0]; ++row) {
    for (int64_t column = 0; column < pool.output[1]; ++column) {
      float* corner = gradient + (row * pool.strides[0] * line) + (column * pool.strides[1] * channels);
      for (int64_t at = 0; at < channels; ++at) corner[offsets[*places++] + at] += *pooled_gradient++;
    }
  }
}

}  // namespace engine_sdk::detail
