#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/custom_function.h>

#include <engine_sdk/torch/fused.hpp>

#include "ops/kernels.hpp"
#include "ops/tape.hpp"

namespace engine_sdk {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto channels_last = at::MemoryFormat::ChannelsLast;

bool is_plain(const at::Tensor& tensor, int64_t rank) {
  return tensor.is_cpu() && tensor.scalar_type() == at::kFloat && tensor.layout() == at::kStrided &&
         tensor.dim() == rank && tensor.numel() > 0 && !at::autocast::is_autocast_enabled(at::kCPU);
}

const float* read(const at::Tensor& tensor) { return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr; }
float* write(const at::Tensor& tensor) { return tensor.defined() ? tensor.mutable_data_ptr<float>() : nullptr; }

void refuse_second_derivative() {
  TORCH_CHECK(!c10::GradMode::is_enabled(),
              "engine_sdk's fused operations cannot be differentiated twice: use libtorch's own");
}

struct Dense : torch::autograd::Function<Dense> {
  static at::Tensor compute(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias, bool relu) {
    const at::AutoDispatchBelowADInplaceOrView untracked;
    at::Tensor output = at::mm(input, weight.t());
    detail::add_bias(write(output), output.size(0), output.size(1), read(bias), relu);
    return output;
  }

  static at::Tensor forward(AutogradContext* node, const at::Tensor& input, const at::Tensor& weight,
                            const at::Tensor& bias, bool relu) {
    at::Tensor output = compute(input, weight, bias, relu);
    node->save_for_backward({input, weight, relu ? output : at::Tensor()});
    return output;
  }

  /// Of the input, the weight and the bias, as far as they are wanted. `output` is undefined if there was no ReLU.
  static variable_list gradients_from(at::Tensor gradient, const at::Tensor& input, const at::Tensor& weight,
                                      const at::Tensor& output, std::array<bool, 3> wanted) {
    const at::AutoDispatchBelowADInplaceOrView untracked;
    if (output.defined()) {
      const at::Tensor masked = at::empty(gradient.sizes());
      detail::mask_gradient(read(gradient), read(output), gradient.numel(), write(masked));
      gradient = masked;
    }
    variable_list gradients(4);
    if (wanted[0]) gradients[0] = at::mm(gradient, weight);
    if (wanted[1]) gradients[1] = at::mm(gradient.t(), input);
    if (wanted[2]) {
      gradients[2] = at::empty({gradient.size(1)});
      detail::sum_rows(read(gradient), gradient.size(0), gradient.size(1), write(gradients[2]));
    }
    return gradients;
  }

  static variable_list backward(AutogradContext* node, const variable_list& output_gradients) {
    refuse_second_derivative();
    const variable_list saved = node->get_saved_variables();
    return gradients_from(output_gradients.front().contiguous(), saved[0], saved[1], saved[2],
                          {node->needs_input_grad(0), node->needs_input_grad(1), node->needs_input_grad(2)});
  }
};

at::Tensor scalar(double value) {
  at::Tensor tensor = at::empty({});
  *write(tensor) = static_cast<float>(value);
  return tensor;
}

/// A loss whose gradient was found along with it.
struct PrecomputedGradient : torch::autograd::Function<PrecomputedGradient> {
  static at::Tensor forward(AutogradContext* node, const at::Tensor& /*input*/, const at::Tensor& slope, double loss) {
    node->save_for_backward({slope});
    return scalar(loss);
  }

  static variable_list backward(AutogradContext* node, const variable_list& output_gradients) {
    refuse_second_derivative();
    const at::Tensor slope = node->get_saved_variables().front();
    const float factor = *read(output_gradients.front());
    return {factor == 1 ? slope : slope * factor, {}, {}};
  }
};

struct BatchNorm : torch::autograd::Function<BatchNorm> {
  static at::Tensor forward(AutogradContext* node, const at::Tensor& input, const at::Tensor& weight,
                            const at::Tensor& bias, const at::Tensor& running_mean, const at::Tensor& running_variance,
                            double momentum, double epsilon) {
    auto [output, mean, inverse_deviation] =
        at::native_batch_norm(input, weight, bias, running_mean, running_variance, true, momentum, epsilon);
    node->save_for_backward({input, weight, mean, inverse_deviation});
    return output;
  }

  static variable_list backward(AutogradContext* node, const variable_list& output_gradients) {
    refuse_second_derivative();
    const variable_list saved = node->get_saved_variables();
    const at::Tensor gradient = output_gradients.front().contiguous(channels_last);
    const int64_t channels = gradient.size(1);
    const int64_t rows = gradient.numel() / channels;
    const detail::Normalized batch{channels, read(saved[0]), read(saved[2]), read(gradient)};
    const int64_t parts = at::get_num_threads();
    std::vector<double> sums(static_cast<size_t>(parts * 2 * channels));
    at::parallel_for(0, parts, 1, [&](int64_t first, int64_t end) {
      for (int64_t part = first; part < end; ++part)
        detail::sum_normalized(batch, rows * part / parts, rows * (part + 1) / parts, &sums[part * 2 * channels]);
    });
    for (int64_t at = 2 * channels; at < std::ssize(sums); ++at) sums[at % (2 * channels)] += sums[at];

    variable_list gradients{at::empty(gradient.sizes(), at::kFloat, channels_last),
                            at::empty({channels}),
                            at::empty({channels}),
                            {},
                            {},
                            {},
                            {}};
    std::vector<float> terms(static_cast<size_t>(3 * channels));
    for (int64_t at = 0; at < channels; ++at) {
      const double inverse = read(saved[3])[at];
      const double scale = inverse * read(saved[1])[at];
      write(gradients[1])[at] = static_cast<float>(sums[channels + at] * inverse);
      write(gradients[2])[at] = static_cast<float>(sums[at]);
      terms[at] = static_cast<float>(scale);
      terms[channels + at] =
          static_cast<float>(-scale * inverse * inverse * sums[channels + at] / static_cast<double>(rows));
      terms[(2 * channels) + at] = static_cast<float>(-scale * sums[at] / static_cast<double>(rows));
    }
    at::parallel_for(0, rows, 1 + (32768 / channels), [&](int64_t first, int64_t end) {
      detail::unnormalize(batch, first, end, terms.data(), write(gradients[0]));
    });
    return gradients;
  }
};

struct MaxPool : torch::autograd::Function<MaxPool> {
  static detail::Pool plan(at::IntArrayRef shape, at::IntArrayRef size, at::IntArrayRef strides) {
    return {shape[1],
            {shape[2], shape[3]},
            {((shape[2] - size[0]) / strides[0]) + 1, ((shape[3] - size[1]) / strides[1]) + 1},
            {size[0], size[1]},
            {strides[0], strides[1]}};
  }

  static at::Tensor forward(AutogradContext* node, const at::Tensor& images, at::IntArrayRef size,
                            at::IntArrayRef strides) {
    const detail::Pool pool = plan(images.sizes(), size, strides);
    const std::array shape{images.size(0), pool.channels, pool.output[0], pool.output[1]};
    at::Tensor pooled = at::empty(shape, at::kFloat, channels_last);
    const at::Tensor places = at::empty(shape, at::kByte, channels_last);
    at::parallel_for(0, shape[0] * shape[2], 1 + (8192 / (shape[1] * shape[3])), [&](int64_t first, int64_t end) {
      detail::pool_rows(pool, first, end, read(images), write(pooled), places.mutable_data_ptr<uint8_t>());
    });
    node->save_for_backward({places});
    node->saved_data["window"] = std::vector{images.sizes().vec(), size.vec(), strides.vec()};
    return pooled;
  }

  static variable_list backward(AutogradContext* node, const variable_list& output_gradients) {
    refuse_second_derivative();
    const auto window = node->saved_data["window"].to<std::vector<std::vector<int64_t>>>();
    const detail::Pool pool = plan(window[0], window[1], window[2]);
    const at::Tensor places = node->get_saved_variables().front();
    const at::Tensor pooled = output_gradients.front().contiguous(channels_last);
    const at::Tensor gradient = at::empty(window[0], at::kFloat, channels_last);
    const int64_t images = gradient.size(0);
    at::parallel_for(0, images, 1, [&](int64_t first, int64_t end) {
      for (int64_t image = first; image < end; ++image) {
        const int64_t offset = image * (pooled.numel() / images);
        detail::unpool_image(pool, read(pooled) + offset, places.const_data_ptr<uint8_t>() + offset,
                             write(gradient) + (image * (gradient.numel() / images)));
      }
    });
    return {gradient, {}, {}};
  }
};

}  // namespace

at::Tensor dense(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias, bool relu) {
  if (!is_plain(input, 2) || !is_plain(weight, 2) || !bias.defined() || !is_plain(bias, 1) || !bias.is_contiguous() ||
      bias.size(0) != weight.size(0)) {
    const at::Tensor output = at::linear(input, weight, bias);
    return relu ? output.relu_() : output;
  }
  if (c10::GradMode::is_enabled()) return Dense::apply(input, weight, bias, relu);
  at::Tensor output = Dense::compute(input, weight, bias, relu);
  if (detail::Tape* tape = detail::Tape::current())
    tape->entries.push_back({input, weight, bias, output, relu, tape->tracker.layer()});
  return output;
}

Classification cross_entropy(const at::Tensor& logits, const at::Tensor& classes) {
  detail::Tape* tape = detail::Tape::current();
  const auto is_a_class = [&](int64_t number) { return number >= 0 && number < logits.size(1); };
  if (!is_plain(logits, 2) || logits.size(1) > most_fused_classes || !logits.is_contiguous() || !classes.is_cpu() ||
      classes.scalar_type() != at::kLong || classes.sizes() != logits.sizes().slice(0, 1) || !classes.is_contiguous() ||
      !std::all_of(classes.const_data_ptr<int64_t>(), classes.const_data_ptr<int64_t>() + classes.numel(),
                   is_a_class)) {
    return {at::cross_entropy_loss(logits, classes), logits.argmax(1).eq(classes).mean(at::kFloat)};
  }
  const bool learns = c10::GradMode::is_enabled() && logits.requires_grad();
  const at::Tensor slope = learns || tape != nullptr ? at::empty(logits.sizes()) : at::Tensor();
  const detail::Scores scores = detail::score_logits(read(logits), classes.const_data_ptr<int64_t>(), logits.size(0),
                                                     logits.size(1), write(slope));
  const at::Tensor loss = learns ? PrecomputedGradient::apply(logits, slope, scores.loss) : scalar(scores.loss);
  if (tape != nullptr) std::tie(tape->logits, tape->loss, tape->slope) = std::tie(logits, loss, slope);
  return {loss, scalar(scores.accuracy)};
}

detail::Tape*& detail::Tape::current() {
  thread_local Tape* tape = nullptr;
  return tape;
}

void detail::Tape::clear() {
  entries.clear();
  logits = loss = slope = at::Tensor();
}

variable_list detail::Tape::gradients(const at::Tensor& minimized, double share, const variable_list& weights) {
  const auto require = [](bool holds) {
    TORCH_CHECK(holds,
                "is_dense_stack says so, but the step is not dense layers, one into the next, and a cross-entropy");
  };
  require(minimized.is_same(loss) && !entries.empty());
  variable_list found(weights.size());
  const auto slot_of = [&](const at::Tensor& weight) {
    const auto place = std::ranges::find_if(weights, [&](const at::Tensor& one) { return one.is_same(weight); });
    return place != weights.end() ? &found[place - weights.begin()] : nullptr;
  };
  at::Tensor gradient = share == 1 ? slope : slope * static_cast<float>(share);
  for (at::Tensor fed = logits; !entries.empty(); entries.pop_back()) {
    const Entry& entry = entries.back();
    require(std::exchange(fed, entry.input).is_same(entry.output));
    tracker.enter(Phase::backward, entry.layer);
    const std::array slots{slot_of(entry.weight), slot_of(entry.bias)};
    const variable_list parts =
        Dense::gradients_from(std::move(gradient), entry.input, entry.weight, entry.relu ? entry.output : at::Tensor(),
                              {entries.size() > 1, slots[0] != nullptr, slots[1] != nullptr});
    gradient = parts[0];
    for (size_t part = 0; part < slots.size(); ++part) {
      if (at::Tensor* slot = slots.at(part)) *slot = slot->defined() ? *slot + parts[part + 1] : parts[part + 1];
    }
  }
  clear();
  return found;
}

at::Tensor batch_norm(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                      const at::Tensor& running_mean, const at::Tensor& running_variance, double momentum,
                      double epsilon) {
  const auto has_one_for_each_channel = [&](const at::Tensor& one) {
    return one.defined() && is_plain(one, 1) && one.is_contiguous() && one.size(0) == input.size(1);
  };
  if (!is_plain(input, 4) || !input.is_contiguous(channels_last) ||
      !std::ranges::all_of(std::array{weight, bias, running_mean, running_variance}, has_one_for_each_channel))
    return at::batch_norm(input, weight, bias, running_mean, running_variance, true, momentum, epsilon, true);
  return BatchNorm::apply(input, weight, bias, running_mean, running_variance, momentum, epsilon);
}

at::Tensor max_pool(const at::Tensor& images, at::IntArrayRef size, at::IntArrayRef strides) {
  const auto suits = [&](size_t axis) {
    return strides[axis] > 0 && size[axis] > 0 && size[axis] <= images.size(2 + static_cast<int64_t>(axis));
  };
  if (!is_plain(images, 4) || !images.is_contiguous(channels_last) || images.size(1) < 8 || size.size() != 2 ||
      strides.size() != 2 || !suits(0) || !suits(1) || size[0] * size[1] > 256) {
    return at::max_pool2d(images, size, strides);
  }
  return MaxPool::apply(images, size, strides);
}

}  // namespace engine_sdk
