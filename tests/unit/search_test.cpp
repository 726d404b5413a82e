#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <functional>

#include "search/importance.hpp"
#include "search/promoter.hpp"
#include "search/targets.hpp"

namespace engine::search {
namespace {

using Loss = std::function<double(const Point&)>;

/// A NaN loss is a failure.
std::vector<Observation> optimise(Method method, const Space& space, uint64_t seed, int trials, const Loss& loss) {
  std::set<Point> tried;
  SamplerInput input{space, seed, 0, {}, {}, tried};
  for (; input.number < trials; ++input.number) {
    const Point point = input.previous = suggest(method, input);
    tried.insert(point);
    const double value = loss(point);
    input.history.push_back(std::isnan(value) ? Observation{point, Observation::Kind::failed}
                                              : Observation{point, Observation::Kind::scored, {{value}}});
  }
  return input.history;
}

double lowest(const std::vector<Observation>& history) {
  return std::ranges::min(history, {}, [](const Observation& one) { return std::pair(one.kind, one.loss()); }).loss();
}

Space square() { return Space({{0, 1}, {0, 1}}); }
double bowl(const Point& point) { return std::pow(point[0] - 0.3, 2) + std::pow(point[1] - 0.6, 2); }

/// Lists and stepped ranges, some under conditions.
Space random_finite_space(Random& random) {
  std::vector<Dimension> dimensions{Dimension::list(3, false)};
  for (int more = 0; more < 3; ++more) {
    Dimension dimension =
        random() % 2 == 0 ? Dimension::list(1 + (random() % 3), true) : Dimension{0.1, 0.35, 0.1, true};
    if (random() % 2 == 0) dimension.conditions.push_back({0, {true, random() % 2 == 0, false}});
    dimensions.push_back(dimension);
  }
  return Space(dimensions);
}

TEST_CASE("every method visits each point of a finite space exactly once") {
  const Method method =
      GENERATE(Method::grid, Method::random, Method::sobol, Method::tpe, Method::gp, Method::automatic);
  const uint64_t seed = GENERATE(1, 2, 3, 4);
  Random random(seed);
  const Space space = random_finite_space(random);
  std::set<Point> drawn;
  for (int draw = 0; draw < 5000; ++draw) drawn.insert(space.random_point(random));
  REQUIRE(space.size(1000) == std::ssize(drawn));
  std::set<Point> visited;
  for (const auto& one :
       optimise(method, space, seed, static_cast<int>(drawn.size()), [](const Point& at) { return at[0]; }))
    visited.insert(one.point);
  CHECK(visited == drawn);
}

TEST_CASE("a grid that one dimension leads still visits each point exactly once") {
  Random random(GENERATE(1, 2, 3, 4, 5, 6));
  const Space space = random_finite_space(random);
  std::vector<Lead> leads;
  for (size_t index = space.rank(); index-- > 0;) {
    if (!space[index].conditions.empty() || (!leads.empty() && random() % 2 == 0)) continue;
    Lead& lead = leads.emplace_back(index);
    for (int64_t level = space[index].levels(); level-- > 0;) lead.levels.push_back(level);
  }
  std::set<Point> plain;
  std::set<Point> led;
  for (Point point = space.first(); plain.insert(point).second;) point = space.after(point);
  for (Point point = space.first(leads); led.insert(point).second;) point = space.after(point, leads);
  CHECK(led == plain);
}

TEST_CASE("steps land on the numbers that a person would write") {
  const Dimension range{-0.3, 0.7, 0.1};
  CHECK(range.levels() == 11);
  CHECK(range.at_level(3) == 0);
  CHECK(range.at_level(6) == 0.3);
  CHECK(range.from_unit(1) == 0.7);
  CHECK(Dimension{1e-6, 5e-6, 1e-6}.at_level(2) == 3e-6);
}

TEST_CASE("sixteen Sobol points put one in each cell of a four by four grid") {
  std::set<std::pair<int, int>> cells;
  for (const auto& one : optimise(Method::sobol, square(), GENERATE(0, 7), 16, bowl))
    cells.emplace(static_cast<int>(4 * one.point[0]), static_cast<int>(4 * one.point[1]));
  CHECK(cells.size() == 16);
}

TEST_CASE("a seed decides the points") {
  const Method method = GENERATE(Method::random, Method::sobol, Method::tpe, Method::gp, Method::automatic);
  const Point last = optimise(method, square(), 5, 14, bowl).back().point;
  CHECK(optimise(method, square(), 5, 14, bowl).back().point == last);
  CHECK(optimise(method, square(), 6, 14, bowl).back().point != last);
}

TEST_CASE("samplers that learn close in on a minimum beside failures and a blow-up") {
  const Method method = GENERATE(Method::tpe, Method::gp, Method::automatic);
  const auto history = optimise(method, square(), GENERATE(1, 2, 3), 60, [](const Point& point) -> double {
    if (point[0] > 0.6) return std::nan("");
    return point[1] < 0.2 ? 1e30 : bowl(point);
  });
  // Chance would give about 4e-3, and 20 failures.
  CHECK(lowest(history) < 1e-3);
  CHECK(std::ranges::count(history.begin() + 10, history.end(), Observation::Kind::failed, &Observation::kind) < 10);
}

TEST_CASE("samplers keep away from points that are running") {
  const Method method = GENERATE(Method::tpe, Method::gp, Method::automatic);
  const Space space({{0, 1}});
  const std::set<Point> tried;
  // Two valleys, equally deep, and whichever is crowded with running points should lose.
  const double crowded = GENERATE(0.25, 0.75);
  SamplerInput input{space, 1, 12, {}, {}, tried};
  for (const double x : {0.0, 0.1, 0.2, 0.4, 0.5, 0.6, 0.8, 0.9, 1.0})
    input.history.push_back({{x}, Observation::Kind::scored, {{std::abs(std::abs(x - 0.5) - 0.25)}}});
  for (int offset = -4; offset <= 4; ++offset)
    input.history.push_back({{crowded + (0.02 * offset)}, Observation::Kind::pending});
  CHECK(std::abs(suggest(method, input)[0] - crowded) > 0.1);
}

TEST_CASE("importance finds the parameters that matter, also when they only act together") {
  const Space space({{0, 1}, {0, 1}, Dimension::list(3, false), {0, 1}});
  const auto shares_for = [&](const Loss& loss) {
    return importance(space, optimise(Method::random, space, 1, 80, loss), 1);
  };
  const auto plain = shares_for([](const Point& point) { return (3 * point[1]) + (point[2] == 1 ? 0.5 : 0); });
  CHECK(plain.at(1) > 0.8);
  CHECK(plain.at(2) > 0.03);
  CHECK(plain.at(0) + plain.at(3) < 0.02);
  const auto joint = shares_for([](const Point& point) { return (point[0] - 0.5) * (point[3] - 0.5); });
  CHECK(joint.at(0) > 0.4);
  CHECK(joint.at(3) > 0.4);
  CHECK(shares_for([](const Point&) { return 1; }).empty());
}

Pruner::Report reported(int64_t number, int64_t first_judged, double loss) { return {number, first_judged, {{loss}}}; }

TEST_CASE("the median rule waits for its rivals, and never counts a NaN") {
  Pruner pruner(MedianRule{.startup_trials = 3});
  for (const double loss : {1.0, 2.0, std::nan(""), std::nan(""), 9.0}) CHECK(!pruner.report(1, reported(2, 2, loss)));
  CHECK(!pruner.report(1, reported(2, 2, 2)));
  CHECK(pruner.report(1, reported(2, 2, 2.1)));
  CHECK(pruner.report(1, reported(2, 2, std::nan(""))));
  CHECK(!pruner.report(1, reported(3, 2, 9)));
}

TEST_CASE("ASHA passes a third at each rung, and Hyperband's later brackets start later") {
  Random random(GENERATE(1, 2));
  const auto count_last_epochs = [&](int64_t brackets) {
    Pruner pruner(HalvingRule{.reduction_factor = 3, .brackets = brackets});
    std::map<int64_t, int> counts;
    for (int64_t point = 1; point <= 2700; ++point) {
      const double loss = uniform(random);
      int64_t epoch = 1;
      while (epoch < 27 && !pruner.report(point, reported(epoch, 1, loss))) ++epoch;
      ++counts[epoch];
    }
    return counts;
  };
  auto plain = count_last_epochs(1);
  CHECK(plain.size() == 4);
  for (const auto& [epoch, expected] : {std::pair{1, 1800}, {3, 600}, {9, 200}, {27, 100}})
    CHECK(std::abs(plain[epoch] - expected) < 25 + (expected / 15));
  auto hyperband = count_last_epochs(3);
  CHECK(hyperband[1] < 1100);
  CHECK(hyperband[27] > 2 * plain[27]);
}

TEST_CASE("a point gains nothing by having trained for longer, and its later score overrules its early one") {
  const auto curve = [](const std::vector<double>& losses, bool is_final) {
    Observation one{{}, Observation::Kind::scored, {{losses.back()}}, {}, is_final};
    for (const double loss : losses) one.rungs.push_back({{loss}});
    return one;
  };
  History history{curve({5, 3, 2}, true), curve({9, 2, 1}, true), curve({4}, false), curve({7, 6}, false)};
  level_losses(history);
  std::vector<double> losses;
  for (const Observation& one : history) losses.push_back(one.loss());
  CHECK(losses == std::vector<double>{7, 5, 4, 9});
}

TEST_CASE("samplers spread along a Pareto front, and keep within a constraint") {
  const Method method = GENERATE(Method::tpe, Method::gp, Method::automatic);
  const Space space = square();
  std::set<Point> tried;
  SamplerInput input{space, static_cast<uint64_t>(GENERATE(1, 2)), 0, {}, {}, tried};
  std::set<int> covered;
  int violations = 0;
  for (; input.number < 60; ++input.number) {
    const Point point = *tried.insert(suggest(method, input)).first;
    // The front is where y is 0.6, and x is at most 0.5.
    const double waste = 4 * std::pow(point[1] - 0.6, 2);
    input.history.push_back(
        {point, Observation::Kind::scored, {{1 - point[0] + waste, point[0] + waste}, {point[0] - 0.5}}});
    if (waste < 0.03 && point[0] <= 0.5) covered.insert(static_cast<int>(point[0] * 10));
    violations += input.number >= 20 && point[0] > 0.55 ? 1 : 0;
  }
  CHECK(covered.size() >= (method == Method::tpe ? 3 : 5));
  // Chance would give 18.
  CHECK(violations < 8);
}

TEST_CASE("an earlier sweep that misleads is soon passed over") {
  const Space space = square();
  const bool misleads = GENERATE(false, true);
  const uint64_t seed = GENERATE(1, 2, 3);
  History earlier = optimise(Method::sobol, space, 9, 32,
                             [&](const Point& point) { return misleads ? -bowl(point) : 7 * bowl(point); });
  std::ranges::sort(earlier, {}, &Observation::loss);
  std::set<Point> tried;
  SamplerInput input{space, seed, 0, {}, {}, tried, {}, {earlier}};
  for (; input.number < (misleads ? 20 : 6); ++input.number) {
    const Point point = *tried.insert(suggest(Method::automatic, input)).first;
    input.history.push_back({point, Observation::Kind::scored, {{bowl(point)}}});
  }
  CHECK(lowest(input.history) < 5e-3);
}

TEST_CASE("a point that waits is promoted once enough worse ones have come, or the one ahead of it has failed") {
  Promoter promoter;
  Outlook outlook{.length = 50};
  const auto add = [&](double loss) {
    promoter.enter(++outlook.points, {{loss}}, loss);
    promoter.set_waiting(outlook.points, promoter.judge(outlook.points, true, outlook).has_value());
  };
  for (const double loss : {2.0, 1.0, 3.0}) add(loss);
  CHECK(!promoter.next(outlook));
  add(std::nan(""));
  CHECK(promoter.next(outlook) == 2);
  promoter.set_waiting(2, false);
  CHECK(!promoter.next(outlook));
  promoter.withdraw(2);
  CHECK(promoter.next(outlook) == 1);
}

TEST_CASE("only a steady fall is projected") {
  CHECK(projected_loss({9, 8, 7, 6}, 50) == 2);
  CHECK(projected_loss({9, 8, 7, 6}, 5) == 5);
  CHECK(projected_loss({9, 9, 9, 6}, 50) == 6);
}

}  // namespace
}  // namespace engine::search
