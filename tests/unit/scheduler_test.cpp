#include <catch2/catch_test_macros.hpp>

#include "scheduler/growth.hpp"
#include "scheduler/plan.hpp"

namespace engine::test {
namespace {

using namespace scheduler;

Snapshot cards(const std::vector<uint64_t>& sizes, int slots = 8) {
  Snapshot snapshot{.host_budget = gibibytes(256)};
  for (const uint64_t size : sizes)
    snapshot.devices.push_back({"cuda:" + std::to_string(snapshot.devices.size()), true, gibibytes(size), {}, slots});
  return snapshot;
}

Rank rank(int id, int priority = 0) { return {priority, id, {}, RunId{id}}; }

Holding& running(Snapshot& snapshot, int id, size_t device, uint64_t size, int priority = 0) {
  return snapshot.holdings.emplace_back(rank(id, priority), std::vector{device}, Footprint{gibibytes(size), {}});
}

/// A size of 0 has not been measured.
Request& queued(Snapshot& snapshot, int id, uint64_t size, int priority = 0) {
  Request& request = snapshot.queue.emplace_back(rank(id, priority));
  for (size_t device = 0; device < snapshot.devices.size(); ++device) {
    request.options.push_back({device, size > 0 ? std::optional(Footprint{gibibytes(size), {}}) : std::nullopt});
  }
  return request;
}

using Ids = std::vector<int64_t>;

Ids started(const Plan& decided) {
  Ids ids;
  for (const auto& placement : decided.placements) ids.push_back(number(placement.run));
  return ids;
}

Ids victims(const Plan& decided) {
  Ids ids;
  for (const auto& preemption : decided.preemptions) ids.push_back(number(preemption.victim));
  return ids;
}

TEST_CASE("runs start by priority, then by arrival") {
  Snapshot now = cards({10});
  queued(now, 1, 4);
  queued(now, 2, 4);
  queued(now, 3, 4, 1);
  CHECK(started(plan(now)) == Ids{3, 1});
}

TEST_CASE("one unmeasured run at a time takes all that is unreserved on a device, and never a sliver") {
  Snapshot now = cards({10, 10});
  running(now, 1, 0, 3);
  running(now, 2, 1, 9);
  queued(now, 3, 0);
  queued(now, 4, 0);
  const Plan decided = plan(now);
  REQUIRE(started(decided) == Ids{3});
  CHECK(decided.placements[0].measuring);
  CHECK(decided.placements[0].reserved.device == gibibytes(7));
}

TEST_CASE("a run that trains takes room from a measurement, down to what that has shown a need for") {
  Snapshot now = cards({16});
  running(now, 1, 0, 1);
  Holding& newcomer = running(now, 2, 0, 15);
  newcomer.measuring = Footprint{gibibytes(16), {}};
  newcomer.shown = gibibytes(9);
  CHECK(grow(now, RunId{1}, {gibibytes(7), {}}, {}));
  CHECK(!grow(now, RunId{1}, {gibibytes(8), {}}, {}));
}

TEST_CASE("no room is kept for another person from a script that comes back to its card") {
  Snapshot now = cards({16});
  now.sharing.machine = {gibibytes(16), now.host_budget};
  now.sharing.people.push_back({.name = "other", .wishes = {{.cards = {{0, gibibytes(16)}}, .count = 1}}});
  now.holdings.push_back({.rank = rank(1), .devices = {0}, .reserved = {{}, gibibytes(150)}, .is_absent = true});
  queued(now, 1, 4).is_arriving = true;
  queued(now, 2, 4, 1);
  CHECK(started(plan(now)) == Ids{1});
}

TEST_CASE("a small run fills a gap only if the blocked run will still fit beside it") {
  Snapshot now = cards({10});
  running(now, 1, 0, 5);
  queued(now, 2, 8);
  queued(now, 3, 3);
  queued(now, 4, 2);
  queued(now, 5, 1);
  CHECK(started(plan(now)) == Ids{4});
}

TEST_CASE("a run that only another program is in the way of holds nothing back") {
  Snapshot now = cards({10});
  now.devices[0].held_by_others = gibibytes(5);
  queued(now, 1, 8);
  queued(now, 2, 4);
  CHECK(started(plan(now)) == Ids{2});
}

TEST_CASE("threads count against a CPU's cores, but a run is never too wide for an empty one") {
  Snapshot now{.devices = {{"cpu", false, gibibytes(10), {}, 4, 4}}, .host_budget = gibibytes(10)};
  queued(now, 1, 1).options[0].compute.cores = 16;
  queued(now, 2, 1).options[0].compute.cores = 1;
  CHECK(started(plan(now)) == Ids{1});
}

TEST_CASE("replicas are reserved together or not at all") {
  Snapshot now = cards({10, 10, 10});
  running(now, 1, 0, 8);
  queued(now, 3, 5).replicas = 2;
  CHECK(plan(now).placements.at(0).devices == std::vector<size_t>{1, 2});
  running(now, 2, 1, 8);
  CHECK(plan(now).placements.empty());
}

TEST_CASE("replicas are measured on devices of very different sizes") {
  Snapshot now = cards({2, 80});
  queued(now, 1, 0).replicas = 2;
  CHECK(plan(now).placements.at(0).reserved.device == gibibytes(2));
}

TEST_CASE("pre-emption pauses as few as it can, the least deserving first, and only once") {
  Snapshot now = cards({10});
  running(now, 1, 0, 3);
  running(now, 2, 0, 3, -1);
  running(now, 3, 0, 3);
  queued(now, 4, 6, 1);
  CHECK(victims(plan(now)) == Ids{3, 2});
  now.holdings[1].leaving = now.holdings[2].leaving = true;
  CHECK(victims(plan(now)).empty());
}

TEST_CASE("nobody is paused if that would not make room") {
  Snapshot now = cards({10});
  running(now, 1, 0, 3);
  running(now, 2, 0, 6).preemptible = false;
  queued(now, 3, 6, 1);
  CHECK(victims(plan(now)).empty());
}

TEST_CASE("a run that has lent its card gets it back, though the first in the queue waits for its host memory") {
  Snapshot now = cards({10});
  now.holdings.push_back({.rank = rank(1), .devices = {0}, .reserved = {{}, gibibytes(200)}, .is_absent = true});
  queued(now, 1, 0).is_arriving = true;
  queued(now, 2, 8, 1).options[0].need = Footprint{gibibytes(8), gibibytes(100)};
  now.holdings[0].preemptible = false;
  CHECK(started(plan(now)) == Ids{1});
}

TEST_CASE("growth takes free memory, then what a measurement can spare, and nothing else") {
  Snapshot now = cards({10});
  running(now, 1, 0, 4);
  running(now, 2, 0, 3);
  CHECK(grow(now, RunId{1}, {gibibytes(7), {}}, {}).value_or(std::vector<Resize>{}).at(0).reserved.device ==
        gibibytes(7));
  CHECK(!grow(now, RunId{1}, {gibibytes(8), {}}, {}));
  now.holdings[1].measuring = Footprint{gibibytes(2), {}};
  const auto resizes = grow(now, RunId{1}, {gibibytes(8), {}}, {}).value_or(std::vector<Resize>{});
  REQUIRE(resizes.size() == 2);
  CHECK(resizes[0].reserved.device == gibibytes(2));
  CHECK(!grow(now, RunId{1}, {gibibytes(9), {}}, {}));
}

}  // namespace
}  // namespace engine::test
