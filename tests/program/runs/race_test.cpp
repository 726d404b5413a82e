#include <catch2/generators/catch_generators.hpp>
#include <random>

#include "support/experiments.hpp"

// Each order of events is allowed. What is checked is that whichever happened, happened wholly.
namespace engine::test {
namespace {

TEST_CASE("a stop that meets a run's end leaves it either completed or resumable") {
  Sandbox box;
  std::mt19937 random(GENERATE(1));
  for (int round = 0; round < 25; ++round) {
    const int epochs = 1 + static_cast<int>(random() % 12);
    const std::string id = box.submit(replay("loss = [1.0]", epochs, "steps_per_epoch = 1\nstep_time = '1ms'"));
    const Json answer = box.json({"stop", id}).at(0);
    CHECK(box.show(id)["state"] == answer["state"]);
    if (answer["state"] == "stopped") box.json({"resume", id});
    const Json run = box.wait(id);
    CHECK(run["step"] == epochs);
    CHECK(std::cmp_equal(box.json({"metrics", id}).size(), epochs));
    CHECK(epoch_in(folder_of(run) / "weights.safetensors") == epochs);
  }
}

TEST_CASE("pauses that meet a pruner's verdicts change none of them") {
  Sandbox box;
  const std::string sweep = replay("val_loss = [1.0]", 9, "steps_per_epoch = 1\nstep_time = '2ms'") + R"(
[sweep]
monitor = 'val_loss'
max_parallel = 1
pruner = { type = 'asha', reduction_factor = 2 }
[sweep.parameters]
'model.metrics.val_loss' = [[0.5], [0.6], [0.4], [0.7], [0.45], [0.8], [0.3], [0.9], [0.35], [0.55], [0.65], [0.2]]
)";
  const Json undisturbed = box.json({"wait", box.submit(sweep)});
  REQUIRE(contains(undisturbed.pluck("state").text(), "pruned"));

  const std::string id = box.submit(sweep);
  for (int round = 0; round < 200 && box.engine({"pause", id}).status == 0; ++round) box.engine({"resume", id});
  const Json disturbed = box.json({"wait", id});
  CHECK(disturbed.pluck("state") == undisturbed.pluck("state"));
  CHECK(disturbed.pluck("epoch") == undisturbed.pluck("epoch"));
}

TEST_CASE("a point whose run was removed is not drawn again by a later supervisor") {
  Sandbox box;
  const std::string id = box.submit(replay("val_loss = [1.0]", 1) +
                                    "[sweep]\nmethod = 'random'\ntrials = 3\n[sweep.parameters]\nseed = [1, 2, 3, 4]");
  const Json first = box.json({"wait", id});
  box.json({"shutdown"});
  box.json({"rm", "1", "2", "3"});
  box.json({"shutdown"});
  box.json({"resume", id, "--set", "sweep.trials=4"});
  const Json last = box.json({"wait", id});
  REQUIRE(last.size() == 1);
  CHECK(!contains(first.pluck("params").text(), last.at(0)["params"].text()));
}

}  // namespace
}  // namespace engine::test
