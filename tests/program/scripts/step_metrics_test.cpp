// Metrics by step, and final figures.
#include "support/scripts.hpp"

namespace engine::test {
namespace {

constexpr const char* prelude = "import engine_sdk, os, time\nrun = engine_sdk.current_run()\n";

TEST_CASE("run.log records each value at its own step, and run.summary joins the metrics") {
  Sandbox box;
  const Json run = box.run(script(box, std::string(prelude) + R"(
for step in range(1, 3001):
    run.log(loss=1 / step, step=step)
    if step % 1000 == 0:
        run.log(val_loss=5000 - step, step=step)
run.summary(test_accuracy=0.9)
)") + callback("tensorboard"));
  const Json steps = box.json({"metrics", "1", "--steps"});
  CHECK(steps.size() == 3000);
  CHECK(steps.at(998).size() == 2);
  CHECK(steps.at(999) == R"({"step":1000,"loss":0.001,"val_loss":4000.0})");
  CHECK(box.json({"metrics", "1"}).pluck("val_loss") == "[4000.0,3000.0,2000.0]");
  CHECK(run["metrics"]["test_accuracy"] == 0.9);
  CHECK(run["best"]["metrics"]["val_loss"] == 2000);
  CHECK(split(box.engine({"export", "--steps"}).out, '\n').at(2).ends_with(",2,0.5,"));
  CHECK(count_in(box.file_of("1", "logs/train/events.out.tfevents.tensorboard"), "step_loss") == 3000);
}

TEST_CASE("the summary is a trial's score, also when the sweep is ranked anew") {
  Sandbox box;
  box.json({"run", box.write("sweep.toml", script(box, std::string(prelude) + R"(
n = run.param("model.args.n")
for epoch in run.epochs(2):
    run.report(val_loss=n / epoch)
run.summary(val_loss=10 - n, test_error=abs(n - 2))
)") + sweep_of(3))});
  CHECK(box.json({"best", "s1"})["mean"] == 7);
  CHECK(box.json({"metrics", "3"}).pluck("val_loss") == "[3.0,1.5]");
  box.json({"set", "s1", "sweep.monitor=test_error"});
  CHECK(box.json({"best", "s1"})["params"]["model.args.n"] == 2);
}

TEST_CASE("steps that are trained again after a crash are recorded once, and a logged validation stops a run early") {
  Sandbox box;
  const Json run = box.run(script(box, std::string(prelude) + R"(
run.keep_state(save=lambda path: path.write_text("state"), load=lambda path: None)
for epoch in run.epochs(1):
    for batch in run.batches(range(1, 101)):
        run.log(loss=batch)
        if batch % 10 == 0:
            run.log(val_loss=abs(batch - 30))
        if batch == 25 and not (run.dir / "crashed").exists():
            (run.dir / "crashed").touch()
            time.sleep(0.3)
            os._exit(9)
)") + "[fit]\ncheckpoint_every = '0s'\n[resources]\nretries = 1\n" +
                           callback("early_stopping", "patience = 2"));
  CHECK(run["attempts"] == 2);
  CHECK(run["reason"] == "early_stopping");
  CHECK(run["best"]["step"] == 30);
  const Json steps = box.json({"metrics", "1", "--steps"});
  CHECK(steps.size() == 50);
  CHECK(steps.at(29) == R"({"step":30,"loss":30.0,"val_loss":0.0})");
}

TEST_CASE("a plugin's run of one epoch has a curve by step") {
  Sandbox box;
  const std::string experiment = replay("loss = [2.0], val_loss = [3.0]", 1, "steps_per_epoch = 45");
  box.run(experiment);
  const Json steps = box.json({"metrics", "1", "--steps"});
  CHECK(steps.pluck("step") == "[1,2,3,4,5,6,7,8,9,10,20,30,40,45]");
  CHECK(steps.at(0)["loss"] == 2);
  CHECK(steps.at(13)["val_loss"] == 3);
  box.run(experiment + "log_every = 20\n");
  CHECK(box.json({"metrics", "2", "--steps"}).pluck("step") == "[20,40,45]");
}

}  // namespace
}  // namespace engine::test
