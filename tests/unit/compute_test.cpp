#include "scheduler/compute.hpp"

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <list>
#include <random>

#include "scheduler/plan.hpp"
#include "text/format.hpp"

namespace engine::test {
namespace {

using namespace scheduler;
using Catch::Approx;

TEST_CASE("the cores that a run wants do not depend on its neighbours") {
  const auto wanted = [](double elapsed, double running, double waiting) {
    return cores_wanted(Seconds(elapsed), Seconds(running), Seconds(waiting));
  };
  CHECK(wanted(10, 10, 0) == Approx(1));
  CHECK(wanted(10, 2.5, 7.5) == Approx(1));
  CHECK(wanted(10, 10, 30) == Approx(4));
  CHECK(wanted(13, 1, 3) == Approx(0.1));
  CHECK(wanted(10, 0, 0) == 0);
}

/// How much longer a step takes, on a card whose runs' utilizations add up to `load`.
using Contention = double (*)(double load);

/// Each band's median among Lucid's pairs, joined by lines.
double as_measured(double load) {
  constexpr std::array<std::pair<double, double>, 5> speeds{
      {{0, 2}, {0.7, 1.97}, {1.25, 1.79}, {1.65, 1.46}, {1.9, 1.29}}};
  for (size_t index = 1; index < speeds.size(); ++index) {
    const auto [from, to] = std::pair(speeds.at(index - 1), speeds.at(index));
    if (load <= to.first) return 2 / std::lerp(from.second, to.second, (load - from.first) / (to.first - from.first));
  }
  return load / 1.9 * 2 / 1.29;
}

/// A card that is not as the scheduler expects: nothing overlaps.
double time_sliced(double load) { return std::max(load, 1.0); }

enum class Work { light, heavy, mixed };

struct Trial {
  RunId id{};
  double share = 0;
  double seconds_left = 0;
  double starting_for = 5;
  Pace pace;
};

struct Result {
  double makespan = 0;
  double mean_time = 0;
};

/// A sweep of 60 trials on one card, in seconds. The scheduler sees only utilizations and step times, with 5% of noise.
class Card {
 public:
  Card(unsigned seed, Work work, Contention contention, int slots) : random_(seed), contention_(contention) {
    now_.devices.push_back({"cuda:0", true, gibibytes(1000), {}, slots > 0 ? slots : 32, slots > 0 ? 0 : 1});
    for (int id = 1; id <= trials; ++id) {
      const bool is_heavy = work == Work::heavy || (work == Work::mixed && between(0, 1) < 0.5);
      queue_.push_back({RunId{id}, is_heavy ? between(0.7, 1) : between(0.1, 0.4), between(120, 360)});
    }
  }

  Result run() {
    Result result;
    while (!queue_.empty() || !running_.empty()) {
      start_what_fits();
      train_for_a_second();
      result.makespan += 1;
      const auto ended = std::erase_if(running_, [](const Trial& trial) { return trial.seconds_left <= 0; });
      result.mean_time += static_cast<double>(ended) * result.makespan / trials;
    }
    return result;
  }

 private:
  static constexpr int trials = 60;

  double between(double low, double high) { return std::lerp(low, high, static_cast<double>(random_()) / 0x1p32); }

  void start_what_fits() {
    while (!queue_.empty()) {
      now_.holdings.clear();
      for (const Trial& trial : running_)
        now_.holdings.push_back({.rank = {.id = trial.id},
                                 .devices = {0},
                                 .compute = counted({0, trial.pace.share.value_or(trial.pace.expected)}, 1)});
      const Compute expected = counted({0, remembered_}, 1);
      now_.queue = {{.rank = {.id = queue_.front().id}, .options = {{0, Footprint{gibibytes(1), {}}, expected}}}};
      if (plan(now_).placements.empty()) return;
      queue_.front().pace.expected = expected.card;
      running_.splice(running_.end(), queue_, queue_.begin());
    }
  }

  void train_for_a_second() {
    std::vector<Trial*> training;
    double load = 0;
    for (Trial& trial : running_) {
      if (--trial.starting_for >= 0) continue;
      training.push_back(&trial);
      load += trial.share;
    }
    const double slowdown = contention_(load);
    std::vector<Pace*> paces;
    for (Trial* trial : training) {
      trial->seconds_left -= 1 / slowdown;
      trial->pace.step_time = Seconds(slowdown * between(0.95, 1.05));
      paces.push_back(&trial->pace);
    }
    if (paces.empty()) return;
    apportion(std::min(load / slowdown * between(0.95, 1.05), 1.0), paces);
    for (const Pace* pace : paces)
      remembered_ = (remembered_.value_or(pace->share.value_or(0)) + pace->share.value_or(0)) / 2;
  }

  std::mt19937 random_;
  Contention contention_;
  Snapshot now_{.host_budget = gibibytes(1000)};
  std::list<Trial> queue_;
  std::list<Trial> running_;
  std::optional<double> remembered_;
};

/// 0 slots leaves it to the measurements.
Result mean_over_seeds(Work work, Contention contention, int slots) {
  constexpr unsigned seeds = 5;
  Result mean;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Result one = Card(seed, work, contention, slots).run();
    mean = {mean.makespan + (one.makespan / seeds), mean.mean_time + (one.mean_time / seeds)};
  }
  return mean;
}

TEST_CASE("packing by measured speed is as quick as the best fixed slots, and gives results sooner than 8") {
  const auto [name, work] =
      GENERATE(table<std::string, Work>({{"light", Work::light}, {"heavy", Work::heavy}, {"mixed", Work::mixed}}));
  const auto [card, contention] =
      GENERATE(table<std::string, Contention>({{"as measured", as_measured}, {"time-sliced", time_sliced}}));
  double best = HUGE_VAL;
  for (const int slots : {1, 2, 3, 4, 6, 8, 12, 16})
    best = std::min(best, mean_over_seeds(work, contention, slots).makespan);
  const Result measured = mean_over_seeds(work, contention, 0);
  const double against_eight = measured.mean_time / mean_over_seeds(work, contention, 8).mean_time;
  INFO(fmt("{} work, {}: makespan {:.3f} of the best, mean time to a result {:.3f} of that with 8", name, card,
           measured.makespan / best, against_eight));
  CHECK(measured.makespan < 1.05 * best);
  // Eight light trials are just what fills such a card, so there the two are level.
  CHECK(against_eight < (work == Work::light && contention == as_measured ? 1.01 : 1));
}

}  // namespace
}  // namespace engine::test
