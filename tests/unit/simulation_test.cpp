#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <map>
#include <random>

#include "scheduler/growth.hpp"
#include "scheduler/plan.hpp"
#include "text/format.hpp"

namespace engine::test {
namespace {

using namespace scheduler;

constexpr size_t card_count = 8;
constexpr Bytes card_size = gibibytes(24);
constexpr double longest_run = 60;

struct Simulated {
  double makespan_over_bound = 0;
  double longest_wait_at_the_front = 0;  ///< in minutes, of whichever run is first in the queue's order
};

/// 1,000 runs, all queued at the start. The scheduler is told their footprints, margin included, but not their
/// durations. The bound is their memory-time without that margin, over all the memory there is.
Simulated simulate(unsigned seed, int slots, bool one_submission) {
  std::mt19937 random(seed);
  const auto uniform = [&] { return static_cast<double>(random()) / 0x1p32; };
  Snapshot now{.host_budget = gibibytes(1024)};
  for (size_t card = 0; card < card_count; ++card) now.devices.push_back({"", true, card_size, {}, slots});
  std::map<RunId, double> durations;
  double memory_time = 0;
  for (int id = 1; id <= 1000; ++id) {
    const Bytes peak = gibibytes(1) * std::pow(20, uniform());
    const Footprint need = with_margin({peak, {}}, true);
    durations[RunId{id}] = 1 + (uniform() * (longest_run - 1));
    memory_time += durations[RunId{id}] * static_cast<double>(peak.count());
    Request& request = now.queue.emplace_back(Rank{0, one_submission ? 0 : id, need.device, RunId{id}});
    for (size_t card = 0; card < card_count; ++card) request.options.push_back({card, need});
  }
  std::ranges::sort(now.queue, [](const Request& a, const Request& b) { return a.rank.before(b.rank); });

  Simulated result;
  std::multimap<double, RunId> endings;
  double time = 0;
  double at_the_front_since = 0;
  while (!now.queue.empty() || !endings.empty()) {
    const Plan decided = plan(now);
    now.backfill = decided.backfill;
    for (const Placement& placement : decided.placements) {
      const auto request =
          std::ranges::find(now.queue, placement.run, [](const Request& each) { return each.rank.id; });
      if (request == now.queue.begin())
        result.longest_wait_at_the_front =
            std::max(result.longest_wait_at_the_front, time - std::exchange(at_the_front_since, time));
      now.holdings.push_back({request->rank, placement.devices, placement.reserved});
      now.queue.erase(request);
      endings.emplace(time + durations.at(placement.run), placement.run);
    }
    std::array<std::pair<Bytes, int>, card_count> loads{};
    for (const Holding& holding : now.holdings) {
      auto& [reserved, runs] = loads.at(holding.devices.front());
      reserved += holding.reserved.device;
      if (reserved > card_size || ++runs > slots) FAIL("a card is overcommitted");
    }
    REQUIRE(!endings.empty());
    const auto ended = endings.extract(endings.begin());
    time = ended.key();
    std::erase_if(now.holdings, [&](const Holding& holding) { return holding.rank.id == ended.mapped(); });
  }
  result.makespan_over_bound = time / (memory_time / static_cast<double>(card_count * card_size.count()));
  return result;
}

TEST_CASE("a thousand simulated runs are packed near the bound, and none is starved") {
  for (unsigned seed = 0; seed < 3; ++seed) {
    for (const bool one_submission : {true, false}) {
      const Simulated result = simulate(seed, 8, one_submission);
      // Separate submissions keep their order of arrival, which costs more; docs/memory.md has both figures.
      if (one_submission) CHECK(result.makespan_over_bound < 1.2);
      CHECK(result.longest_wait_at_the_front <= longest_run);
    }
  }
}

TEST_CASE("the simulation's figures", "[.figures]") {
  for (const auto& [slots, one_submission] : {std::pair(8, true), std::pair(8, false), std::pair(1, true)}) {
    std::vector<double> ratios;
    double wait = 0;
    for (unsigned seed = 0; seed < 11; ++seed) {
      const Simulated result = simulate(seed, slots, one_submission);
      ratios.push_back(result.makespan_over_bound);
      wait = std::max(wait, result.longest_wait_at_the_front);
    }
    std::ranges::sort(ratios);
    CHECK(ratios.front() >= 1);
    std::puts(fmt("{} slots, {}: median {:.3f}, worst {:.3f} times the bound; longest wait at the front {:.0f} min",
                  slots, one_submission ? "one submission" : "a submission each", ratios[5], ratios.back(), wait)
                  .c_str());
  }
}

}  // namespace
}  // namespace engine::test
