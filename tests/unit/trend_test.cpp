#include "run/trend.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <functional>
#include <random>

namespace engine {
namespace {

using Series = std::function<double(double step)>;

/// The steps at which it stands flagged, with a reading every 16.
std::vector<int64_t> flagged(const Series& value, int64_t steps, const Series& neighbours = [](double) { return 0; }) {
  Trend trend(0.3, 0);
  std::vector<int64_t> found;
  for (int64_t step = 16; step <= steps; step += 16) {
    const auto at = static_cast<double>(step);
    trend.add({step, at, value(at), static_cast<int>(neighbours(at))});
    if (trend.climb()) found.push_back(step);
  }
  return found;
}

TEST_CASE("a steady climb is seen through noise, however slow or late") {
  std::mt19937_64 random(GENERATE(1, 2, 3));
  std::normal_distribution<double> noise(0, 0.02);
  CHECK(flagged([&](double step) { return 1 + (0.01 * step) + noise(random); }, 400).at(0) < 200);
  CHECK(flagged([&](double step) { return std::pow(1.01, step) + noise(random); }, 400).at(0) < 200);
  CHECK(flagged([&](double step) { return 1 + (0.01 * std::max(step - 5000, 0.0)) + noise(random); }, 6000).at(0) <
        5200);
  CHECK(!flagged([&](double step) { return 1 + (std::floor(step / 1000) / 50) + noise(random); }, 200'000).empty());
}

TEST_CASE("noise, jumps, a warm-up and new neighbours are no climb") {
  std::mt19937_64 random(GENERATE(1, 2, 3));
  std::lognormal_distribution<double> noise(0, 0.1);
  CHECK(flagged([&](double) { return noise(random); }, 200'000).empty());
  CHECK(flagged([&](double step) { return (step > 100 ? 2 : 1) * (step > 150 ? 1.5 : 1) * noise(random); }, 10'000)
            .empty());
  CHECK(flagged([](double step) { return 3 - (2 * std::exp(-step / 40)); }, 10'000).empty());
  const auto crowd = [](double step) { return std::min(std::floor(step / 16), 12.0); };
  CHECK(flagged([&](double step) { return 1 + crowd(step); }, 10'000, crowd).empty());
}

TEST_CASE("a climb that ends is no longer reported") {
  CHECK(flagged([](double step) { return 1 + (0.01 * std::min(step, 200.0)); }, 10'000).back() < 400);
}

}  // namespace
}  // namespace engine
