#pragma once

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>
#include <string>

namespace layers {

/// Cut off at two standard deviations, by inverting the normal distribution over that range.
inline void fill_truncated_normal(const at::Tensor& tensor, double deviation) {
  const double edge = std::erf(2 / std::numbers::sqrt2);
  tensor.uniform_(-edge, edge).erfinv_().mul_(deviation * std::numbers::sqrt2);
}

inline void fill_orthogonal(const at::Tensor& tensor) {
  const int64_t rows = tensor.size(0);
  const int64_t columns = tensor.numel() / rows;
  const auto [q, r] = at::linalg_qr(at::randn({std::max(rows, columns), std::min(rows, columns)}));
  const at::Tensor basis = q * r.diagonal().sign();
  tensor.view({rows, columns}).copy_(rows < columns ? basis.t() : basis);
}

/// Weights as Keras's initializer of that name draws them, for a shape in PyTorch's layout: outputs first.
inline at::Tensor initial(const std::string& name, at::IntArrayRef shape) {
  at::Tensor tensor = at::empty(shape);
  if (name == "zeros" || name == "ones") return tensor.fill_(name == "ones" ? 1 : 0);
  if (name == "random_uniform") return tensor.uniform_(-0.05, 0.05);
  if (name == "random_normal") return tensor.normal_(0, 0.05);
  if (name == "truncated_normal") {
    fill_truncated_normal(tensor, 0.05);
  } else if (name == "orthogonal") {
    fill_orthogonal(tensor);
  } else {
    const double fan_in = static_cast<double>(tensor.numel()) / static_cast<double>(shape[0]);
    const double fan_out = static_cast<double>(tensor.numel()) / static_cast<double>(shape[1]);
    const double gain = name.starts_with("he_") ? 2 : 1;
    const double variance = name.starts_with("glorot_") ? 2 / (fan_in + fan_out) : gain / fan_in;
    // What is left of a unit deviation once the tails are cut off.
    constexpr double after_truncation = 0.87962566103423978;
    if (name.ends_with("_uniform")) return tensor.uniform_(-std::sqrt(3 * variance), std::sqrt(3 * variance));
    fill_truncated_normal(tensor, std::sqrt(variance) / after_truncation);
  }
  return tensor;
}

}  // namespace layers
