#include <csignal>
#include <set>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

std::string slow_grid() {
  return replay("val_loss = [1]", 2, "steps_per_epoch = 40\nstep_time = '2ms'") +
         "[sweep]\nmax_parallel = 2\n[sweep.parameters]\nseed = [0, 1, 2, 3]\noptimizer.learning_rate = [0.1, 0.2, "
         "0.3]\n";
}

void check_each_point_ran_once(const Json& runs) {
  std::set<std::string> points;
  for (const Json& run : runs.items()) {
    points.insert(run["params"].text());
    CHECK(run["state"] == "completed");
    CHECK(run["step"] == 80);
    CHECK(run["metrics"]["learning_rate"] == run["params"]["optimizer.learning_rate"]);
  }
  CHECK(points.size() == 12);
  CHECK(runs.size() == 12);
}

void once_it_has_made(const Sandbox& box, int trials) {
  eventually("the sweep is under way", [&] { return box.show("s1")["trials"]["made"].integer() >= trials; });
}

TEST_CASE("a grid runs each point once, within max_parallel") {
  Sandbox box;
  CHECK(box.json({"run", "--detach", box.write("grid.toml", slow_grid())}) == R"({"runs":[],"sweeps":["s1"]})");
  const Json runs = box.json({"wait", "s1"});
  check_each_point_ran_once(runs);
  CHECK(most_at_once(runs) == 2);
  CHECK(runs.at(1)["params"] == R"({"seed":0,"optimizer.learning_rate":0.2})");
  CHECK(runs.at(1)["sweep"] == "s1");
  CHECK(box.show("grid")["state"] == "completed");
  CHECK(!contains(box.file_of("1", "experiment.toml"), "[sweep"));
  box.json({"rm", "s1"});
  CHECK(fs::is_empty(box.dir() / "runs"));
}

TEST_CASE("a whole grid starts its long trials first, and one with a budget keeps its order") {
  const Sandbox box;
  const std::string file =
      box.write("grid.toml", unruly("") + "[sweep.parameters]\nseed = [1, 2]\n'fit.epochs' = [1, 3, 2]");
  CHECK(box.json({"run", file}).pluck("params").pluck("fit.epochs") == "[3,3,2,2,1,1]");
  CHECK(box.json({"run", file, "--set", "sweep.trials=4"}).pluck("params").pluck("fit.epochs") == "[1,3,2,1]");
}

TEST_CASE("a sweep can be stopped or paused, and resumed") {
  Sandbox box;
  box.submit(slow_grid());
  once_it_has_made(box, 2);
  box.json({"stop", "s1"});
  box.json({"wait", "s1"}, 3);
  box.json({"resume", "s1"});
  once_it_has_made(box, 6);
  box.json({"pause", "s1"});
  CHECK(box.json({"ls", "--state", "running"}).size() == 0);
  box.json({"resume", "--all"});
  check_each_point_ran_once(box.json({"wait", "s1"}));
}

TEST_CASE("a sweep survives its supervisor") {
  Sandbox box;
  box.submit(slow_grid());
  once_it_has_made(box, 4);
  ::kill(box.supervisor_pid(), SIGKILL);
  check_each_point_ran_once(box.json({"wait", "s1"}));
}

TEST_CASE("a trial that is stopped does not end its sweep") {
  Sandbox box;
  box.submit(unruly("until = 'go'") + "[sweep.parameters]\nseed = [1, 2, 3]");
  once_it_has_made(box, 3);
  box.json({"stop", "2"});
  box.write("go", "");
  CHECK(box.json({"wait", "s1"}).pluck("state") == R"(["completed","stopped","completed"])");
}

TEST_CASE("a stop file that the trials share stops the sweep, and a resume finishes every point") {
  Sandbox box;
  box.submit(slow_grid() + callback("stop_file", "path = 'STOP'"));
  once_it_has_made(box, 3);
  box.write("STOP", "");
  box.json({"wait", "s1"}, 3);
  CHECK(box.show("s1")["reason"] == "stop_file");
  fs::remove(box.dir() / "STOP");
  box.json({"resume", "s1"});
  check_each_point_ran_once(box.json({"wait", "s1"}));
}

TEST_CASE("resuming a sweep whose trials are still saving loses none of them") {
  Sandbox box;
  box.submit(unruly("until = 'go'\nsave_time = '1s'") + "[sweep.parameters]\nseed = [1, 2]");
  once_it_has_made(box, 2);
  for (const char* id : {"1", "2"}) box.once_at_step(id);
  Process stopping = box.start({"stop", "s1"});
  box.once("s1", "state", "stopped");
  box.json({"resume", "s1"});
  box.write("go", "");
  CHECK(box.json({"wait", "s1"}).pluck("state") == R"(["completed","completed"])");
}

TEST_CASE("the supervisor leaves after a detached sweep, which is not skipped later if its trials failed") {
  Sandbox box("idle_exit = '500ms'");
  box.submit(unruly("fault = 'throw'") + "[sweep.parameters]\nseed = [1, 2]");
  const int supervisor = box.supervisor_pid();
  eventually("it has left", [&] { return !is_alive(supervisor); });
  CHECK(box.json({"run", "experiment1.toml", "--skip-completed"}, 1).size() == 2);
}

TEST_CASE("five failures in a row halt a sweep, and an invalid point is no failure") {
  Sandbox box;
  box.run(unruly("fault = 'throw'") + "[sweep]\nmax_parallel = 1\n[sweep.parameters]\nseed = [1, 2, 3, 4, 5, 6, 7, 8]",
          {}, 1);
  const Json halted = box.show("s1");
  CHECK(halted["runs"].size() == 5);
  CHECK(contains(halted["message"].text(), "it threw"));
  box.run(replay("", 1) + "[sweep.parameters]\n'model.metrics.loss' = [[], [1]]");
  CHECK(box.show("s2")["runs"].pluck("reason") == R"(["invalid","finished"])");
}

}  // namespace
}  // namespace engine::test
