// Several objectives, constraints, and a winner that may be one by chance.
#include <catch2/generators/catch_generators.hpp>

#include "support/curves.hpp"

namespace engine::test {
namespace {

/// Ends inside [sweep].
std::string models() {
  return replay("", 2) + R"([sweep]
    parameters.'model.metrics' = [
      { val_accuracy = [0.9, 0.8], latency = [9, 1] },
      { val_accuracy = [0.5, 0.7], latency = [2] },
      { val_accuracy = [0.6], latency = [3] },
      { val_accuracy = [0.9], latency = [12] },
      { val_accuracy = [0.99], latency = [nan] }]
  )";
}

TEST_CASE("the front has the points that none beats in every objective, each as it was at its best epoch") {
  Sandbox box;
  box.run(models() + "monitor = ['val_accuracy', 'latency']");
  const Json best = box.json({"best", "s1"});
  CHECK(best["front"].pluck("scores") == "[[0.9,9.0],[0.7,2.0]]");
  CHECK(best["objectives"].pluck("mode") == R"(["max","min"])");
  CHECK(box.show("s1")["front"] == best["front"]);
  CHECK(box.show("s1")["points"]["diverged"] == 1);
  for (const char* verb : {"best", "show"}) CHECK(contains(box.engine({verb, "s1"}).out, "Pareto front"));
}

TEST_CASE("objectives and constraints can be changed once a sweep has ended") {
  Sandbox box;
  box.run(models() + "monitor = 'val_accuracy'\nconstraints = 'latency < 9'");
  CHECK(box.json({"best", "s1"})["runs"] == "[2]");
  CHECK(box.show("s1")["points"]["violated"] == 2);
  box.json({"set", "s1", "sweep.constraints=['latency <= 9']"});
  CHECK(box.json({"best", "s1"})["constrained"]["latency"] == 9);
  box.json({"set", "s1", "sweep.constraints=['latency <= 1']"});
  CHECK(contains(box.show("s1")["message"].text(), "its latency was 9, against latency <= 1"));
  CHECK(contains(box.engine({"best", "s1"}).err, "within its constraints"));
  CHECK(contains(box.engine({"set", "s1", "sweep.constraints=['latancy < 1']"}).err, "latency"));
  box.json({"set", "s1", "sweep.constraints=[]", "sweep.monitor=['latency', 'val_accuracy']"});
  box.json({"shutdown"});
  CHECK(box.show("s1")["state"] == "completed");
  CHECK(box.json({"best", "s1"})["front"].pluck("scores") == "[[1.0,0.8],[12.0,0.9]]");
  box.json({"set", "s1", "sweep.monitor=val_accuracy"});
  CHECK(box.json({"best", "s1"})["mode"] == "max");
}

TEST_CASE("a script's further objectives are found in what it prints, and settle a tie in the first") {
  Sandbox box;
  box.write("train.sh", "echo val_acc=0.9 latency=$2");
  box.engine({"run", "--sweep", "n=50,5", "--monitor", "val_acc,latency", "--", "sh", "train.sh"});
  CHECK(box.json({"best", "s1"})["scores"] == "[0.9,5.0]");
}

TEST_CASE("objectives that cannot be ranked by are refused") {
  const auto [settings, complaint] = GENERATE(table<const char*, const char*>({
      {"monitor = ['val_accuracy', 'size']", "whether higher or lower"},
      {"monitor = ['val_accuracy', 'latency']\nmode = 'max'", "one for each"},
      {"monitor = ['val_accuracy', 'latency']\ntarget = 1", "one objective"},
      {"monitor = ['seconds', 'val_accuracy']", "first"},
      {"monitor = ['latency', 'latency']", "twice"},
  }));
  const Sandbox box;
  const Outcome outcome = box.engine({"run", box.write("a.toml", models() + settings)});
  CAPTURE(outcome.err);
  CHECK(outcome.status == 2);
  CHECK(contains(outcome.err, complaint));
}

TEST_CASE("a constraint on a metric that is never reported halts the sweep by name") {
  Sandbox box;
  box.run(
      replay("val_loss = [1]", 1) + "[sweep]\nconstraints = ['recal > 0.5']\nparameters.seed = { min = 0, max = 99 }",
      {}, 1);
  CHECK(contains(box.show("s1")["message"].text(), "does not report 'recal', of sweep.constraints"));
}

TEST_CASE("the winner keeps to limits on the memory and the time that were measured") {
  needs_true_sizes();
  Sandbox box;
  const std::string source = R"(import sys, time
size, pause = float(sys.argv[2]), float(sys.argv[4])
held = b"x" * int(size * 2**20)
time.sleep(1 + pause)
print("val_loss:", 1000 - size - pause)
)";
  box.run(script(box, source) + R"([sweep]
    monitor = 'val_loss'
    repeats = 2
    constraints = ['peak_memory < 200MiB', 'seconds < 3.9s']
    parameters = { 'model.args.size' = [1, 50, 300], 'model.args.pause' = [0, 3] }
    [model.env]
    SEED = '{seed}')");
  const Json best = box.json({"best", "s1"});
  CHECK(best["params"] == R"({"model.args.size":50,"model.args.pause":0})");
  CHECK(best["constrained"]["peak_memory"].number() > 50 << 20);
  CHECK(box.show("s1")["points"]["violated"] == 4);
  CHECK(box.show("2")["experiment"]["model"]["warm"] == "false");
}

TEST_CASE("pruning keeps a point that is poor in one objective and leads in the other") {
  Sandbox box;
  const std::string pruner = GENERATE("'auto'", "'asha'", "{ type = 'median', startup_trials = 2 }");
  box.run(replay("", 8) + "[sweep]\nmonitor = ['val_loss', 'latency']\nmax_parallel = 1\npruner = " + pruner + R"(
    parameters.'model.metrics' = [{ val_loss = [1], latency = [5] }, { val_loss = [2], latency = [4] },
                                  { val_loss = [3], latency = [6] }, { val_loss = [9], latency = [1] }])");
  CHECK(box.show("s1")["runs"].pluck("state") == R"(["completed","completed","pruned","completed"])");
}

TEST_CASE("points that break a constraint do not crowd out those that keep it") {
  Sandbox box;
  const std::string pruner = GENERATE("auto", "asha");
  box.run(formula(box, "val_loss=1 - x + 1 / epoch, size=x", 8) +
          fmt("pruner = '{}'\nconstraints = ['size < 0.5']\nparameters.'model.args.x' = [0.9, 0.8, 0.7, 0.4, 0.6, 0.1]",
              pruner));
  CHECK(x_of(box.json({"best", "s1"})) == 0.4);
  CHECK(box.show("5")["state"] == "pruned");
}

TEST_CASE("a winner within the noise of the runner-up is said to be") {
  Sandbox box;
  const auto noise_between = [&](const std::string& curves) {
    const std::string id =
        box.submit(replay("", 8) + fmt("[sweep.parameters]\n'model.metrics.val_loss' = [{}]", curves));
    box.json({"wait", id});
    const Json noise = box.json({"best", id})["noise"];
    CHECK(contains(box.engine({"best", id}).out, "within the noise") == (noise["within"] == "true"));
    return noise["within"];
  };
  CHECK(noise_between("[9, 7, 5, 6, 5, 6, 4.9, 6], [9, 7, 5, 6, 5, 6, 5, 6]") == "true");
  CHECK(noise_between("[9, 8, 7, 6, 5, 4, 3, 2], [9, 8, 7, 6, 5, 4, 3, 2.01]") == "false");
}

TEST_CASE("folds are repeats, and are compared fold by fold") {
  Sandbox box;
  // The folds differ far more than the points do.
  const std::string sweep =
      in_shell(box, "echo val_loss=$(( 100 * $4 + $2 ))") +
      "args = { n = 0, fold = '{seed}' }\n[sweep]\nrepeats = 4\nparameters.'model.args.n' = [1, 2]";
  box.run(sweep);
  CHECK(box.json({"best", "s1"})["mean"] == 151);
  CHECK(box.json({"best", "s1"})["noise"]["within"] == "false");
  box.write("train.sh", "echo val_loss=$(( $2 + ($4 + $2) % 2 * 10 ))");
  box.run(sweep);
  CHECK(box.show("s2")["noise"]["within"] == "true");
  CHECK(contains(box.engine({"show", "s2"}).out, "the choice of seeds"));
}

}  // namespace
}  // namespace engine::test
