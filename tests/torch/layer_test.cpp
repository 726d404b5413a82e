#include <ATen/ops/allclose.h>
#include <ATen/ops/tensor.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <cstring>
#include <random>
#include <set>

#include "data/augmentation.hpp"
#include "data/prefetcher.hpp"
#include "data/row_order.hpp"
#include "memory/arena.hpp"
#include "optimizer/optimizer.hpp"

namespace engine_sdk::detail {
namespace {

using Kind = UpdateRule::Kind;

/// One weight, in doubles, straight from the formulas in Keras's documentation.
struct Reference {
  double weight = 0;
  double first = 0;
  double second = 0;
  double third = 0;

  void update(const UpdateRule& rule, int step, double gradient) {
    const double rate = rule.learning_rate;
    weight -= weight * rule.weight_decay * rate;
    if (rule.kind == Kind::sgd) {
      first = (rule.momentum * first) - (rate * gradient);
      weight += rule.nesterov ? (rule.momentum * first) - (rate * gradient) : first;
    } else if (rule.kind == Kind::rmsprop) {
      second = (rule.rho * second) + ((1 - rule.rho) * gradient * gradient);
      third = (rule.rho * third) + ((1 - rule.rho) * gradient);
      first = (rule.momentum * first) +
              (rate * gradient / std::sqrt(second - (rule.centered ? third * third : 0) + rule.epsilon));
      weight -= first;
    } else {
      first = (rule.beta_1 * first) + ((1 - rule.beta_1) * gradient);
      second = (rule.beta_2 * second) + ((1 - rule.beta_2) * gradient * gradient);
      third = std::max(third, second);
      weight -= rate * std::sqrt(1 - std::pow(rule.beta_2, step)) / (1 - std::pow(rule.beta_1, step)) * first /
                (std::sqrt(rule.amsgrad ? third : second) + rule.epsilon);
    }
  }
};

TEST_CASE("both paths of every optimizer follow Keras's formulas") {
  const bool one_pass = GENERATE(true, false);
  const bool with_extras = GENERATE(true, false);
  const double clipvalue = GENERATE(0.0, 0.5);
  // A large epsilon, so that putting it where PyTorch does would show.
  const UpdateRule rule{GENERATE(Kind::sgd, Kind::rmsprop, Kind::adam),
                        0.01,
                        with_extras ? 0.1 : 0,
                        GENERATE(0.0, 0.9),
                        0.9,
                        0.9,
                        0.99,
                        0.01,
                        with_extras,
                        with_extras,
                        with_extras,
                        0,
                        0,
                        clipvalue};
  std::mt19937 random(GENERATE(1U, 2U));
  const auto draw = [&] {
    std::vector<float> values(37);
    for (float& value : values) value = std::normal_distribution<float>()(random);
    return values;
  };
  const auto start = draw();
  std::vector<Reference> expected;
  expected.reserve(start.size());
  for (const float value : start) expected.push_back({value});
  const at::Tensor weights = at::tensor(start);
  const at::Tensor unused = at::tensor(start);
  Optimizer optimizer(rule, {{"unused", unused}, {"w", weights}});
  for (int step = 1; step <= 20; ++step) {
    const auto gradients = draw();
    auto update = optimizer.prepare({at::Tensor(), at::tensor(gradients)}, one_pass);
    optimizer.apply(update);
    for (size_t index = 0; index < expected.size(); ++index) {
      expected[index].update(
          rule, step, clipvalue > 0 ? std::clamp<double>(gradients[index], -clipvalue, clipvalue) : gradients[index]);
    }
  }
  for (size_t index = 0; index < expected.size(); ++index)
    CHECK(std::abs(weights.data_ptr<float>()[index] - expected[index].weight) < 1e-5);
  CHECK(unused.equal(at::tensor(start)));
}

TEST_CASE("norms are clipped for each weight, or over them all") {
  const bool global = GENERATE(true, false);
  const UpdateRule rule{
      .kind = Kind::sgd, .learning_rate = 1, .clipnorm = global ? 0 : 3.5, .global_clipnorm = global ? 2.5 : 0};
  const at::Tensor a = at::tensor({0.0F});
  const at::Tensor b = at::tensor({0.0F});
  Optimizer optimizer(rule, {{"a", a}, {"b", b}});
  auto update = optimizer.prepare({at::tensor({3.0F}), at::tensor({4.0F})});
  optimizer.apply(update);
  CHECK(at::allclose(a, at::tensor({global ? -1.5F : -3.0F})));
  CHECK(at::allclose(b, at::tensor({global ? -2.0F : -3.5F})));
}

TEST_CASE("the arena never hands out the same bytes twice, and merges what is released") {
  Arena arena([](uint64_t bytes) { return bytes; });
  std::mt19937 random(GENERATE(1U, 2U));
  std::vector<std::span<char>> blocks;
  for (int round = 0; round < 3000 || !blocks.empty(); ++round) {
    if (round < 3000 && (blocks.empty() || random() % 2 == 0)) {
      const size_t size = 1 + (random() % 50'000);
      auto* block = static_cast<char*>(arena.allocate(size));
      REQUIRE(reinterpret_cast<uintptr_t>(block) % 64 == 0);
      std::memset(block, round, size);
      blocks.emplace_back(block, size);
    } else {
      std::swap(blocks.at(random() % blocks.size()), blocks.back());
      REQUIRE(std::memcmp(blocks.back().data(), blocks.back().data() + 1, blocks.back().size() - 1) == 0);
      arena.release(blocks.back().data());
      blocks.pop_back();
    }
  }
  const uint64_t held = arena.held();
  CHECK(arena.allocate(held) != nullptr);
  CHECK(arena.held() == held);
}

TEST_CASE("the arena asks before it passes its limit, and takes no for an answer") {
  constexpr uint64_t granted = uint64_t{8} << 20U;
  int asked = 0;
  Arena arena([&](uint64_t) {
    ++asked;
    return granted;
  });
  for (int half = 0; half < 2; ++half) CHECK(arena.allocate(granted / 2) != nullptr);
  CHECK(asked == 1);
  CHECK(arena.allocate(1) == nullptr);
  CHECK(arena.held() == granted);
}

TEST_CASE("each pass takes every row once, in an order that only the seed and the step decide") {
  RowOrder order(10, 4, true, 7);
  std::vector<std::vector<int64_t>> passes(2);
  for (int64_t step = 0; step < 6; ++step) {
    RowOrder fresh(10, 4, true, 7);
    CHECK(std::ranges::equal(order.batch(step), fresh.batch(step)));
    std::ranges::copy(order.batch(step), std::back_inserter(passes.at(static_cast<size_t>(step / 3))));
  }
  CHECK(passes[0] != passes[1]);
  CHECK(std::ranges::is_permutation(passes[0], passes[1]));
  CHECK(std::set(passes[0].begin(), passes[0].end()).size() == 10);
}

TEST_CASE("a slow batch is prepared on another thread, and one that was not foreseen or that failed is made again") {
  struct Slow final : Batches {
    Slow() : Batches(RowOrder(8, 2, true, 0)) {}
    bool may_be_slow() const override { return true; }
    void fill(Batch& batch, int64_t index, int64_t /*first*/, at::Device /*device*/) const override {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (index == 5) throw std::runtime_error("a damaged file");
      batch.input = at::tensor(at::IntArrayRef(batch.rows.data(), batch.rows.size()));
      batch.target = at::tensor(int64_t{std::this_thread::get_id() == training_thread ? 0 : 1});
    }
    std::thread::id training_thread = std::this_thread::get_id();
  } split;
  Prefetcher prefetcher(at::kCPU, [] {});
  const auto was_prefetched = [&](int64_t index) {
    Batch batch{.rows = split.rows_of(index)};
    prefetcher.fill(batch, split, index, 0, [&] {
      const Rows next = split.rows_after(index);
      return BatchPart{&split, index + 1, 0, {next.begin(), next.end()}};
    });
    CHECK(std::ranges::equal(std::span(batch.input.const_data_ptr<int64_t>(), 2), split.rows_of(index)));
    return batch.target.item<int64_t>() == 1;
  };
  CHECK(!was_prefetched(0));
  CHECK(was_prefetched(1));
  CHECK(!was_prefetched(1));
  CHECK(was_prefetched(2));
  CHECK(was_prefetched(3));
  CHECK(!was_prefetched(4));
  CHECK_THROWS(was_prefetched(5));
}

TEST_CASE("flips and shifts move pixels without changing them, and a crop magnifies") {
  const at::Tensor images = at::arange(1, 16, at::kFloat).reshape({1, 1, 3, 5}).repeat({64, 1, 1, 1});
  const at::Tensor flipped = Augmentation({true, false}, 0, 1).apply(images, 1);
  const at::Tensor is_mirrored = flipped.eq(images.flip({3})).flatten(1).all(1);
  CHECK(is_mirrored.logical_xor(flipped.eq(images).flatten(1).all(1)).all().item<bool>());
  CHECK(std::abs(is_mirrored.sum().item<int64_t>() - 32) < 16);

  // The centre takes each of its nine neighbours' values, and zeros come in at the edges.
  const Augmentation shift({}, 1, 1);
  const at::Tensor shifted = shift.apply(images, 1).flatten(1);
  std::set<float> centres;
  for (int64_t row = 0; row < 64; ++row) centres.insert(shifted[row][7].item<float>());
  CHECK(centres == std::set<float>{2, 3, 4, 7, 8, 9, 12, 13, 14});
  CHECK(shifted.min().item<float>() == 0);
  CHECK(shifted.equal(shift.apply(images, 1).flatten(1)));
  CHECK(!shifted.equal(shift.apply(images, 1000).flatten(1)));

  const at::Tensor middle = Augmentation({}, 0, 0.5).apply(images, 1).select(2, 1);
  const at::Tensor slopes = middle.select(2, 3) - middle.select(2, 2);
  CHECK(slopes.min().item<float>() > 0.499);
  CHECK(slopes.min().item<float>() < 0.6);
  CHECK(slopes.max().item<float>() < 1.001);
}

}  // namespace
}  // namespace engine_sdk::detail
