#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include <engine_sdk/torch/fused.hpp>
#include <functional>

// libtorch has one of its own.
#undef CHECK
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace engine_sdk {
namespace {

using Function = std::function<at::Tensor()>;

at::Tensor trained(const at::Tensor& tensor) { return tensor.set_requires_grad(true); }

void check_same(const Function& fused, const Function& plain, const std::vector<at::Tensor>& inputs) {
  const at::Tensor ours = fused();
  const at::Tensor theirs = plain();
  CHECK(ours.grad_fn()->name().find("engine_sdk") != std::string::npos);
  REQUIRE(ours.sizes() == theirs.sizes());
  CHECK(ours.allclose(theirs, 1e-4, 1e-5));
  const at::Tensor slope = at::randn_like(theirs, at::MemoryFormat::Contiguous);
  const auto our_gradients = torch::autograd::grad({ours}, inputs, {slope});
  const auto their_gradients = torch::autograd::grad({theirs}, inputs, {slope});
  for (size_t index = 0; index < inputs.size(); ++index)
    CHECK(our_gradients[index].allclose(their_gradients[index], 1e-4, 1e-4));
  const c10::NoGradGuard no_gradients;
  CHECK(fused().equal(ours));
}

TEST_CASE("the fused dense layer has libtorch's values and gradients") {
  at::manual_seed(1);
  const int64_t rows = GENERATE(1, 7, 64);
  const int64_t units = GENERATE(1, 10, 33);
  const bool relu = GENERATE(false, true);
  const at::Tensor input = trained(at::randn({19, rows}).t());
  const at::Tensor weight = trained(at::randn({units, 19}));
  const at::Tensor bias = trained(at::randn({units}));
  check_same([&] { return dense(input, weight, bias, relu); },
             [&] { return relu ? at::linear(input, weight, bias).relu() : at::linear(input, weight, bias); },
             {input, weight, bias});
  CHECK(dense(at::full({1, 19}, NAN), weight, bias, relu).isnan().all().item<bool>());
}

TEST_CASE("the fused cross-entropy has libtorch's values and gradients") {
  at::manual_seed(2);
  const int64_t rows = GENERATE(1, 50);
  const int64_t classes = GENERATE(2, 10, 64);
  const at::Tensor logits = trained(at::randn({rows, classes}) * GENERATE(1, 200));
  const at::Tensor truth = at::randint(classes, {rows}, at::kLong);
  check_same([&] { return cross_entropy(logits, truth).loss; }, [&] { return at::cross_entropy_loss(logits, truth); },
             {logits});
  CHECK(cross_entropy(logits, truth).accuracy.allclose(logits.argmax(1).eq(truth).mean(at::kFloat)));
  CHECK(cross_entropy(logits * NAN, truth).loss.isnan().item<bool>());
  CHECK_THROWS(cross_entropy(logits, truth + classes));
}

TEST_CASE("the fused batch norm has libtorch's values, gradients and running statistics") {
  at::manual_seed(4);
  const int64_t channels = GENERATE(1, 5, 32);
  const int64_t rows = GENERATE(1, 6);
  const at::Tensor images =
      trained((at::randn({rows, channels, 9, 11}) + 3).contiguous(at::MemoryFormat::ChannelsLast));
  const at::Tensor weight = trained(at::randn({channels}));
  const at::Tensor bias = trained(at::randn({channels}));
  std::array<at::Tensor, 2> statistics;
  const auto fresh = [&](size_t whose) { return statistics.at(whose) = at::ones({2, channels}); };
  check_same(
      [&] {
        const at::Tensor both = fresh(0);
        return engine_sdk::batch_norm(images, weight, bias, both[0], both[1], 0.1, 1e-3);
      },
      [&] {
        const at::Tensor both = fresh(1);
        return at::batch_norm(images, weight, bias, both[0], both[1], true, 0.1, 1e-3, false);
      },
      {images, weight, bias});
  CHECK(statistics[0].equal(statistics[1]));
}

TEST_CASE("the fused max pool has libtorch's values and gradients, ties and overlaps included") {
  at::manual_seed(3);
  const int64_t channels = GENERATE(8, 13, 32);
  const std::array<int64_t, 2> size{GENERATE(1, 3), 2};
  const std::array<int64_t, 2> strides{GENERATE(1, 3), GENERATE(2, 3)};
  const at::Tensor images = trained(at::randn({3, channels, 11, 8}).round().contiguous(at::MemoryFormat::ChannelsLast));
  check_same([&] { return max_pool(images, size, strides); }, [&] { return at::max_pool2d(images, size, strides); },
             {images});
  const at::Tensor spoilt = images.detach().clone();
  spoilt[0][0][0][0] = NAN;
  spoilt[1][2][0][1] = NAN;
  CHECK(max_pool(spoilt, size, strides).isnan().equal(at::max_pool2d(spoilt, size, strides).isnan()));
}

}  // namespace
}  // namespace engine_sdk
