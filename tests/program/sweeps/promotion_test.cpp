// The "auto" pruner, and sweep.epochs.
#include <catch2/generators/catch_generators.hpp>

#include "support/curves.hpp"

namespace engine::test {
namespace {

constexpr const char* falling = "val_loss=(x - 0.3) ** 2 + (y - 0.6) ** 2 + 1 / epoch";

int64_t epochs_in(const Json& runs) {
  int64_t total = 0;
  for (const Json& run : runs.items()) total += run["epoch"].integer();
  return total;
}

TEST_CASE("sweep.epochs is spent exactly, also by runs that are then removed") {
  Sandbox box;
  box.run(replay("val_loss = [0.5]", 4) +
          "[sweep]\nepochs = 10\nmax_parallel = 1\nparameters.seed = { min = 0, max = 99 }");
  const Json sweep = box.show("s1");
  CHECK(sweep["reason"] == "epoch_limit");
  CHECK(sweep["runs"].pluck("epoch") == "[4,4,2]");
  CHECK(contains(box.engine({"resume", "s1"}).err, "--set sweep.epochs=20"));
  box.json({"rm", "1"});
  box.json({"shutdown"});
  box.json({"resume", "s1", "--set", "sweep.epochs=15"});
  CHECK(box.json({"wait", "s1"}).pluck("epoch") == "[4,4,3]");
}

TEST_CASE("with a range and a budget of epochs, auto tries many points and trains the best to its end") {
  Sandbox box;
  const bool can_resume = GENERATE(true, false);
  box.run(formula(box, falling, 16, can_resume) + "pruner = 'auto'\nepochs = 100" + x_and_y);
  const Json sweep = box.show("s1");
  CHECK(sweep["settings"]["method"] == "auto");
  CHECK(epochs_in(sweep["runs"]) == 100);
  // Unpruned, there would be seven.
  CHECK(sweep["runs"].size() > 15);
  const Json best = box.json({"best", "s1"});
  CHECK(best["mean"].number() < 0.03 + (1.0 / 16));
  const std::string winner = best["runs"].at(0).text();
  CHECK(contains(box.file_of(winner, "output.log"), "trained [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]"));
  const auto attempts = sweep["runs"].pluck("attempts").items();
  CHECK((std::ranges::max(attempts, {}, &Json::integer).integer() > 1) == can_resume);
}

TEST_CASE("a trial that was set aside goes on exactly as if it never had been") {
  Sandbox box;
  const std::string model = network(mlp_layers(8), "epochs = 6\nsteps_per_epoch = 10", 0.005);
  box.run(model +
          "[sweep]\npruner = 'auto'\nmax_parallel = 1\nparameters.'optimizer.learning_rate' = [1e-2, 1e-6, 1e-7]");
  const Json runs = box.show("s1")["runs"];
  CHECK(runs.pluck("state") == R"(["completed","pruned","pruned"])");
  CHECK(runs.at(0)["attempts"].integer() > 1);
  CHECK(weights_of(runs.at(0)) == weights_of(box.run(model, {"--set", "optimizer.learning_rate=1e-2"})));
}

TEST_CASE("auto finds a slow starter that ASHA never lets through") {
  Sandbox box;
  // The higher x is, the later and the lower it ends.
  const std::string sweep = formula(box, "val_loss=1 - x / 2 + 2 * math.exp(-epoch / (0.5 + 4 * x))", 16) +
                            "epochs = 200\nparameters.'model.args.x' = { min = 0.0, max = 1.0 }";
  box.run(sweep, {"--set", "sweep.pruner=auto"});
  box.run(sweep, {"--set", "sweep.pruner=asha", "--set", "sweep.start_from=[{model.args.x = 0.1}]", "--set",
                  "sweep.trials=20"});
  CHECK(x_of(box.json({"best", "s1"})) > 0.6);
  CHECK(x_of(box.json({"best", "s2"})) < 0.2);
}

TEST_CASE("a sweep that another supervisor takes further prunes and resumes as it would have") {
  Sandbox box;
  const std::string sweep = formula(box, falling, 8) + "pruner = 'auto'\ntrials = 14" + x_and_y;
  box.run(sweep);
  box.submit(sweep);
  eventually("it is under way", [&] { return box.show("s2")["trials"]["made"].integer() >= 7; });
  box.engine({"shutdown"});
  box.engine({"resume", "s2"});
  const Json resumed = box.json({"wait", "s2"});
  for (const char* key : {"params", "epoch", "state"}) CHECK(resumed.pluck(key) == box.show("s1")["runs"].pluck(key));
}

TEST_CASE("a sweep that is ended while its best trial waits still has that one as its winner") {
  Sandbox box;
  box.submit("optimizer.learning_rate = 1\n" + replay("", 64, "step_time = '50ms'\nsteps_per_epoch = 1") + R"([sweep]
    monitor = 'learning_rate'
    mode = 'min'
    pruner = 'auto'
    max_parallel = 1
    epochs = 10000
    parameters.'optimizer.learning_rate' = { min = 1, max = 9999, step = 1 })");
  eventually("it is under way", [&] { return box.show("s1")["trials"]["made"].integer() >= 3; });
  box.json({"early-stop", "s1"});
  box.json({"wait", "s1"});
  CHECK(box.json({"best", "s1"})["runs"] == "[1]");
  CHECK(box.show("1")["epoch"].integer() < 64);
}

TEST_CASE("a trial that hangs as it is set aside is killed, and its sweep ends") {
  Sandbox box("stop_grace = '3s'");
  box.submit(unruly("fault = 'hang'\nfault_at = 15\nfaulty_attempts = 2", 8) +
             "[sweep]\npruner = 'auto'\ntime = '1h'\nmax_parallel = 1\nparameters.seed = [1, 2]");
  eventually("it hangs", [&] { return contains(box.engine({"logs", "1"}).out, "about to hang"); });
  box.json({"set", "s1", "sweep.time=1ms"});
  box.json({"wait", "s1"});
  CHECK(box.show("s1")["reason"] == "time_limit");
  CHECK(contains(box.engine({"show", "1"}).out, "grace period"));
  CHECK(box.json({"best", "s1"})["runs"] == "[1]");
}

TEST_CASE("trials that wait take up the code that their sweep is resumed with") {
  Sandbox box;
  const std::string sweep = formula(box, "val_loss=x", 8) +
                            "pruner = 'auto'\ntrials = 2\nparameters.'model.args.x' = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]";
  box.run(sweep);
  REQUIRE(box.show("2")["state"] == "pruned");
  formula(box, "val_loss=x, is_new=1", 8);
  box.json({"resume", "s1", "--refreeze", "--set", "sweep.trials=6"});
  box.json({"wait", "s1"});
  CHECK(box.show("2")["metrics"]["is_new"] == 1);
}

TEST_CASE("a trial that is stopped as it waits is never resumed") {
  Sandbox box;
  box.run(formula(box, "val_loss=x", 8) +
          "pruner = 'auto'\ntrials = 2\nparameters.'model.args.x' = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]");
  const Json waiting = box.show("2");
  REQUIRE(waiting["state"] == "pruned");
  const bool is_stopped = GENERATE(true, false);
  if (is_stopped) box.json({"stop", "2"});
  box.json({"resume", "s1", "--set", "sweep.trials=6"});
  box.json({"wait", "s1"});
  CHECK((box.show("2")["attempts"].integer() == waiting["attempts"].integer()) == is_stopped);
}

TEST_CASE("a trial that is bound to be too slow does not crowd out the quick ones") {
  Sandbox box;
  const std::string pruner = GENERATE("auto", "asha");
  box.run(replay("", 40, "steps_per_epoch = 1") + fmt(R"([sweep]
    pruner = '{}'
    max_parallel = 1
    constraints = ['seconds < 3']
    cases = [{{ name = 'slow', model.step_time = '200ms', model.metrics.val_loss = [0.1] }}, {{ name = 'quick', model.metrics.val_loss = [0.5] }}])",
                                                      pruner));
  CHECK(box.json({"best", "s1"})["params"]["case"] == "quick");
}

TEST_CASE("a trial is not set aside if it may not be pre-empted") {
  Sandbox box;
  box.run(formula(box, falling, 8) + "pruner = 'auto'\ntrials = 6" + x_and_y, {"--set", "resources.preemptible=false"});
  const Json runs = box.show("s1")["runs"];
  CHECK(runs.pluck("attempts") == "[1,1,1,1,1,1]");
  CHECK(count_of_state(runs, "pruned") > 0);
}

}  // namespace
}  // namespace engine::test
