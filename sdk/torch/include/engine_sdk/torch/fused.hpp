#pragma once

#include <ATen/core/Tensor.h>

// Common operations as one autograd node each, which on a CPU is most of the cost of a small network's step. Elsewhere,
// and in bfloat16, they are libtorch's own. They cannot be differentiated twice.
namespace engine_sdk {

/// at::linear, and then a ReLU if asked. `bias` may be undefined.
at::Tensor dense(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias, bool relu = false);

/// With more classes than this, libtorch's vectorized exponentials make up for its overhead.
inline constexpr int64_t most_fused_classes = 64;

struct Classification {
  at::Tensor loss;
  at::Tensor accuracy;
};
/// at::cross_entropy_loss, and the share of rows whose largest logit is their class's.
Classification cross_entropy(const at::Tensor& logits, const at::Tensor& classes);

/// at::batch_norm in training. Its backward pass takes one more tensor of the input's size, where libtorch's takes two.
at::Tensor batch_norm(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                      const at::Tensor& running_mean, const at::Tensor& running_variance, double momentum,
                      double epsilon);

/// at::max_pool2d without padding. It keeps a byte for each output, where libtorch keeps eight and the whole input.
at::Tensor max_pool(const at::Tensor& images, at::IntArrayRef size, at::IntArrayRef strides);

}  // namespace engine_sdk
