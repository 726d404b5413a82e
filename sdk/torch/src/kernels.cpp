#include "kernels.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "vectorised.hpp"

namespace engine_sdk::detail {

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
  const int64_t channels = pool.channels;
  // As wide as the values, so that one vector of each goes together.
  std::vector<int32_t> wide_places(static_cast<size_t>(channels));
  int32_t* __restrict found = wide_places.data();
  for (int64_t row = first_row; row < end_row; ++row) {
    const int64_t top = (row / pool.output[0] * pool.input[0]) + (row % pool.output[0] * pool.strides[0]);
    for (int64_t column = 0; column < pool.output[1]; ++column) {
      const float* corner = images + (((top * pool.input[1]) + (column * pool.strides[1])) * channels);
      const int64_t offset = ((row * pool.output[1]) + column) * channels;
      float* __restrict best = pooled + offset;
      for (int32_t down = 0, place = 0; down < pool.size[0]; ++down) {
        for (int32_t across = 0; across < pool.size[1]; ++across, ++place) {
          const float* __restrict pixel = corner + (((down * pool.input[1]) + across) * channels);
          for (int64_t at = 0; at < channels; ++at) {
            const float value = pixel[at];
            const float so_far = best[at];
            const int32_t from = found[at];
            const bool wins =
                static_cast<int>(place == 0) + static_cast<int>(value > so_far) + static_cast<int>(std::isnan(value)) >
                0;
            best[at] = wins ? value : so_far;
            found[at] = wins ? place : from;
          }
        }
      }
      uint8_t* __restrict narrow = places + offset;
      for (int64_t at = 0; at < channels; ++at) narrow[at] = static_cast<uint8_t>(found[at]);
    }
  }
}

VECTORISED void unpool_image(const Pool& pool, const float* __restrict pooled_gradient,
                             const uint8_t* __restrict places, float* __restrict gradient) {
  const int64_t channels = pool.channels;
  const int64_t line = pool.input[1] * channels;
  std::fill_n(gradient, pool.input[0] * line, 0.0F);
  std::array<int64_t, 256> offsets{};
  for (int64_t place = 0; place < pool.size[0] * pool.size[1]; ++place)
    offsets[place] = (place / pool.size[1] * line) + (place % pool.size[1] * channels);
  for (int64_t row = 0; row < pool.output[0]; ++row) {
    for (int64_t column = 0; column < pool.output[1]; ++column) {
      float* corner = gradient + (row * pool.strides[0] * line) + (column * pool.strides[1] * channels);
      for (int64_t at = 0; at < channels; ++at) corner[offsets[*places++] + at] += *pooled_gradient++;
    }
  }
}

}  // namespace engine_sdk::detail
