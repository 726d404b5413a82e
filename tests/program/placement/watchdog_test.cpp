#include <catch2/generators/catch_generators.hpp>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

TEST_CASE("a leak and a slowdown are each flagged within 200 steps") {
  needs_true_sizes();
  const auto [fault, kind, words] = GENERATE(table<const char*, const char*, const char*>(
      {{"leaks = '1MiB'", "leak", "1.0 MiB a step, and would fill cpu in"},
       {"slows = 0.01\nstep_time = '5ms'", "slowdown", "The rest will take"}}));
  Sandbox box;
  const std::string id = box.submit(unruly(fmt("steps = 100000\n{}", fault)));
  eventually("it is flagged", [&] { return !box.show(id)["warning"].is_null(); });
  box.json({"stop", id});
  const Json run = box.show(id);
  const auto events = run["events"].items();
  const auto flagged =
      std::ranges::find(events, std::string(kind), [](const Json& event) { return event["kind"].text(); });
  REQUIRE(flagged != events.end());
  CHECK((*flagged)["step"].integer() <= 200);
  for (const char* verb : {"show", "logs"}) CHECK(contains(box.engine({verb, id}).out, words));
  CHECK(contains(box.engine({"ls"}).out, words));
}

TEST_CASE("twenty healthy runs that crowd one another are not flagged", "[torch]") {
  Sandbox box("[[devices]]\nname = 'cpu'\nslots = 10\n");
  Words ids{"wait"};
  for (int index = 0; index < 20; ++index) {
    const std::string layers = index % 4 == 0 ? cnn_layers(2) : mlp_layers(16 * (1 + (index % 5)));
    const std::string id = box.submit(network(layers, fmt("epochs = 3\nsteps_per_epoch = {}", 100 + (10 * index))));
    // Each starts in the middle of the others.
    eventually("it has begun", [&] { return box.show(id)["step"].integer() > 0; });
    ids.push_back(id);
  }
  for (const Json& run : box.json(ids).items()) {
    const Json shown = box.show(run["id"].text());
    CHECK(events_of(shown, "leak").empty());
    CHECK(events_of(shown, "slowdown").empty());
  }
}

}  // namespace
}  // namespace engine::test
