#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/stack.h>

#include <cmath>
#include <engine_sdk/value.hpp>

#include "data/row_order.hpp"

namespace engine_sdk::detail {

/// data.augment. What it does is a pure function of the seed that it is given, so there is nothing to save.
class Augmentation {
 public:
  Augmentation(std::array<bool, 2> flips, double shift, double crop) : flips_(flips), shift_(shift), crop_(crop) {}

  explicit Augmentation(const Value& settings) {
    const Value flip = settings["flip"];
    std::string axes = flip.kind() == ENGINE_VALUE_STRING ? flip.string() : "";
    if (flip.kind() == ENGINE_VALUE_BOOL && flip.boolean()) axes = "horizontal";
    flips_ = {axes.starts_with("horizontal"), axes.ends_with("vertical")};
    if (settings["shift"].exists()) shift_ = settings["shift"].number();
    if (settings["crop"].exists()) crop_ = settings["crop"].number();
  }

  bool is_on() const { return flips_[0] || flips_[1] || shift_ > 0 || crop_ < 1; }

  /// `images` are rows x channels x height x width. With one seed, the images of a pair move together.
  at::Tensor apply(const at::Tensor& images, uint64_t seed, int64_t first_row = 0) const {
    // So that a row's changes are the same however its batch is split.
    constexpr uint64_t draws_for_a_row = 7;
    seed += draws_for_a_row * static_cast<uint64_t>(first_row);
    const int64_t rows = images.size(0);
    const std::array<int64_t, 2> extents{images.size(3), images.size(2)};
    // For each row and axis: where a pixel is taken from, as a slope and an intercept over -1 to 1.
    std::vector<float> lines;
    lines.reserve(static_cast<size_t>(4 * rows));
    const auto draw = [&] { return static_cast<double>(scramble(seed++) >> 11U) * 0x1p-53; };
    for (int64_t row = 0; row < rows; ++row) {
      const double kept = crop_ + ((1 - crop_) * draw());
      for (size_t axis = 0; axis < 2; ++axis) {
        const auto extent = static_cast<double>(extents.at(axis));
        const double most = std::floor(shift_ < 1 ? shift_ * extent : shift_);
        const double pixels = std::floor(draw() * ((2 * most) + 1)) - most;
        lines.push_back(static_cast<float>(draw() < 0.5 && flips_.at(axis) ? -kept : kept));
        lines.push_back(static_cast<float>((((2 * draw()) - 1) * (1 - kept)) + (2 * pixels * kept / extent)));
      }
    }
    at::Tensor line = at::from_blob(lines.data(), {rows, 2, 2}, at::kFloat);
    // A copy from pageable memory would wait for the step before.
    if (images.is_cuda()) line = line.pin_memory().to(images.device(), /*non_blocking=*/true);
    const auto places = [&](int64_t axis) {
      const int64_t extent = extents.at(static_cast<size_t>(axis));
      const at::Tensor centres = at::arange(1 - extent, extent, 2, images.options()).div_(extent);
      const at::Tensor own = line.select(1, axis);
      return (own.narrow(1, 0, 1) * centres + own.narrow(1, 1, 1))
          .unsqueeze(axis + 1)
          .expand({rows, extents[1], extents[0]});
    };
    constexpr int64_t bilinear = 0;
    constexpr int64_t nearest = 1;
    constexpr int64_t zeros_outside = 0;
    // Without a crop, pixels only move, and keep their values exactly.
    return at::grid_sampler(images, at::stack({places(0), places(1)}, 3), crop_ < 1 ? bilinear : nearest, zeros_outside,
                            false);
  }

 private:
  std::array<bool, 2> flips_{};  ///< across, then down
  double shift_ = 0;
  double crop_ = 1;
};

}  // namespace engine_sdk::detail
