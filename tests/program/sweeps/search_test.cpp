#include <catch2/generators/catch_generators.hpp>
#include <set>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

/// A sweep over recorded curves of val_loss, one at a time. Ends inside [sweep].
std::string curves(const std::string& list, int epochs, const std::string& more = "") {
  return replay("val_loss = [1]", epochs) + more +
         fmt("[sweep]\nmax_parallel = 1\nparameters = {{ 'model.metrics.val_loss' = [{}] }}\n", list);
}

/// A sweep whose score is its learning rate. Ends inside [sweep.parameters].
std::string rates(const std::string& settings, const std::string& values = "{ min = 1e-4, max = 1, log = true }") {
  return replay("", 1) + fmt("[sweep]\nmonitor = 'learning_rate'\nmode = "
                             "'min'\n{}\n[sweep.parameters]\n'optimizer.learning_rate' = {}\n",
                             settings, values);
}

size_t distinct(const Json& values) {
  std::set<std::string> texts;
  for (const Json& value : values.items()) texts.insert(value.text());
  return texts.size();
}

TEST_CASE("a sweep covers ranges, tables, callbacks' options and parameters under a condition") {
  Sandbox box;
  box.run(replay("", 1) + callback("early_stopping", "monitor = 'learning_rate'\nmode = 'min'") + R"(
    [sweep]
    method = 'sobol'
    trials = 16
    [sweep.parameters]
    'callbacks.early_stopping.min_delta' = { min = 0.1, max = 0.3, step = 0.1, when = { 'model.metrics' = { loss = [1] } } }
    'optimizer.learning_rate' = { min = 0, max = 1 }
    'model.steps_per_epoch' = { min = 1e0, max = 1e2, log = true }
    'model.metrics' = [{ loss = [1] }, { other = [2] }])");
  const Json runs = box.show("s1")["runs"];
  CHECK(distinct(runs.pluck("params").pluck("optimizer.learning_rate")) == 16);
  CHECK(distinct(runs.pluck("params").pluck("callbacks.early_stopping.min_delta")) == 4);
  for (const Json& run : runs.items()) {
    const Json params = run["params"];
    const Json delta = params["callbacks.early_stopping.min_delta"];
    CHECK(run["step"] == params["model.steps_per_epoch"]);
    CHECK(run["metrics"]["learning_rate"] == params["optimizer.learning_rate"]);
    CHECK(delta.is_null() == run["metrics"]["loss"].is_null());
    if (!delta.is_null()) CHECK(box.show(run["id"].text())["experiment"]["callbacks"].at(0)["min_delta"] == delta);
  }
}

TEST_CASE("a wrong space is refused with its line and the remedy") {
  const auto [settings, values, complaint] = GENERATE(table<const char*, const char*, const char*>({
      {"method = 'grid'", "{ min = 0.1, max = 1 }", "Add a step"},
      {"", "{ min = 1, max = 4 }", "say when to end"},
      {"method = 'tpe'", "{ min = 0.1, max = 1 }", "say when to end"},
      {"method = 'bayes'", "[1]", "tpe"},
      {"", "{ min = 0, max = 1, log = true }", "above 0"},
      {"", "{ min = 2, max = 1 }", "less than max"},
      {"", "{ low = 0.1, high = 1 }", "no such key"},
      {"", "{ min = -1, max = 1, step = 0.5 }", "found -1"},
      {"", "[0.1, 'fast']", "expected a number"},
      {"", "{ values = [1], when = { sead = 1 } }\nseed = [1, 2]", "seed"},
      {"", "{ values = [1], when = { seed = 3 } }\nseed = [1, 2]", "not one of"},
      {"", "{ values = [1], when = { 'optimizer.learning_rate' = 1 } }", "back to itself"},
      {"repeats = 2", "[1]\nseed = [1, 2]", "varies the seed"},
      {"pruner = { type = 'hyperband' }", "[1]", "asha"},
      {"cases = [{ seed = 1 }]", "[1]", "needs a name"},
      {"constraints = ['peak_memory < 8']", "[1]", "such as 8GiB"},
      {"constraints = 'latency = 5'", "[1]", "one of <, <=, > and >="},
      {"constraints = ['latency < 5ms']", "[1]", "a plain number"},
      {"constraints = ['1 < latency < 5']", "[1]", "one of <, <=, > and >="},
      {"learn_from = ['s9']", "[1]", "no run or sweep 's9'"},
      {"method = 'tpe'\nlearn_from = 's1'", "[1]", "needs sweep.method"},
      {"start_from = [{ optimizer.learning_rat = 1 }]", "[1]", "optimizer.learning_rate"},
      {"start_from = [{ optimizer.learning_rate = 2 }]", "[1]", "Add it there"},
      {"trials = 3\nstart_from = [{ optimizer.learning_rate = -2 }]", "{ min = 0.1, max = 1 }", "found -2"},
      {"start_from = [{ optimizer.learning_rate = 1, seed = 2 }]",
       "{ values = [1], when = { seed = 1 } }\nseed = [1, 2]", "does not hold"},
  }));
  const Sandbox box;
  const Outcome outcome = box.engine({"run", box.write("a.toml", rates(settings, values))});
  CAPTURE(values, outcome.err);
  CHECK(outcome.status == 2);
  CHECK(contains(outcome.err, "a.toml:"));
  CHECK(contains(outcome.err, complaint));
}

TEST_CASE("twelve points and a budget of twenty give twelve trials") {
  Sandbox box;
  const std::string method = GENERATE("grid", "random", "sobol", "tpe", "gp", "auto");
  box.run(rates(fmt("method = '{}'\ntrials = 20", method), "[0.1, 0.2, 0.3]") + "seed = { min = 1, max = 4 }");
  const Json sweep = box.show("s1");
  CHECK(sweep["runs"].size() == 12);
  CHECK(distinct(sweep["runs"].pluck("params")) == 12);
  CHECK(sweep["reason"] == "space_exhausted");
  CHECK(contains(box.engine({"show", "s1"}).out, "space exhausted"));
  CHECK(sweep["importance"]["optimizer.learning_rate"].number() > 0.9);
  CHECK(contains(box.engine({"resume", "s1", "--set", "sweep.trials=30"}).err, "space exhausted"));
}

TEST_CASE("a sweep given more trials by another supervisor chooses what it would have in one go") {
  Sandbox box;
  const std::string method = GENERATE("random", "tpe", "gp", "auto");
  const std::string sweep =
      rates(fmt("method = '{}'\nmax_parallel = 1\ntrials = 16", method)) + "seed = { min = 0, max = 99 }";
  box.run(sweep);
  box.run(sweep, {"--set", "sweep.trials=12"});
  box.json({"shutdown"});
  CHECK(contains(box.engine({"resume", "s2"}).err, "--set sweep.trials="));
  CHECK(box.engine({"resume", "s2", "--set", "sweep.method=grid"}).status == 2);
  box.json({"resume", "s2", "--set", "sweep.trials=16"});
  CHECK(box.json({"wait", "s2"}).pluck("params") == box.show("s1")["runs"].pluck("params"));
}

TEST_CASE("the winner goes by its best epoch, may have stopped early, and is never a NaN") {
  Sandbox box;
  box.run(curves("[0.5, 0.45, 0.4, 0.35], [0.1, nan], [0.6, 0.2, 0.9], [nan], [-inf]", 4,
                 callback("early_stopping", "patience = 1")),
          {"--set", "model.metrics.loss=[1]"});
  const Json best = box.json({"best", "s1"});
  CHECK(best["mean"] == 0.2);
  CHECK(box.show("s1")["leaderboard"].pluck("mean") == "[0.2,0.35,null,null,null]");
  CHECK(box.show("3")["reason"] == "early_stopping");

  box.run(replay("val_loss = [0.1]", 2) +
          "[sweep.parameters]\n'model.metrics' = [{ val_loss = [0.1], loss = [1, nan] }, "
          "{ val_loss = [0.5], loss = [1] }]");
  CHECK(box.json({"best", "s2"})["mean"] == 0.5);
  CHECK(box.show("s2")["leaderboard"].pluck("state") == R"(["completed","diverged"])");
}

TEST_CASE("repeats rank by the mean of several seeds, and the winner's file runs again") {
  Sandbox box;
  box.write("noisy.sh", "echo score=$(( $1 + $2 * $3 ))");
  box.run(R"(
    seed = 1
    model = { plugin = 'command', command = ['sh', 'noisy.sh', '{model.args.base}', '{model.args.luck}', '{seed}'], args = { base = 0, luck = 0 }, metric_patterns = { score = 'score=(\S+)' } }
    fit = { monitor = 'score', mode = 'max' }
    [sweep]
    repeats = 3
    [[sweep.cases]]
    name = 'lucky once'
    model.args = { base = 20, luck = -6 }
    [[sweep.cases]]
    name = 'steady'
    model.args = { base = 8, luck = 1 })");
  const Json best = box.json({"best", "s1", "--out", "winner.toml"});
  CHECK(best["params"]["case"] == "steady");
  CHECK(best["mean"] == 10);
  CHECK(best["std"] == 1);
  CHECK(best["runs"] == "[4,5,6]");
  CHECK(box.show("s1")["runs"].pluck("seed") == "[1,2,3,1,2,3]");
  CHECK(contains(box.engine({"show", "s1"}).out, "8.0000 ± 6.0000"));
  CHECK(box.engine({"best", "s1", "--out", "winner.toml"}).status == 1);

  box.json({"run", "winner.toml"});
  CHECK(box.json({"best", "s2"})["mean"] == 10);
  CHECK(box.json({"run", box.json({"best", "s1"})["file"].text()}).at(0)["metrics"]["score"] == 9);
}

TEST_CASE("a pruner stops poor trials at their epoch's end, through the callbacks") {
  Sandbox box;
  box.run(curves("[0.5, 0.4, 0.3], [0.6], [0.4, 0.4, 0.35], [0.3, 0.2, 0.1], [nan]", 5, callback("csv_logger")) +
          "pruner = 'asha'");
  const Json runs = box.show("s1")["runs"];
  CHECK(runs.pluck("state") == R"(["completed","pruned","pruned","completed","pruned"])");
  CHECK(runs.pluck("step") == "[5,1,4,5,1]");
  CHECK(contains(runs.at(2)["message"].text(), "1 of 1 other"));
  CHECK(box.json({"best", "s1"})["runs"] == "[4]");
  box.json({"resume", "2", "--set", "fit.epochs=4"});
  CHECK(box.wait("2")["epoch"] == 4);
}

TEST_CASE("a pruner remembers its rivals across supervisors, and spares a trial at its last epoch") {
  Sandbox box;
  box.run(curves("[1], [2], [3], [1.5, 1.5, 1.5], [1.6, 0.1]", 3) +
          "trials = 2\npruner = { type = 'median', startup_trials = 2 }");
  box.json({"shutdown"});
  box.json({"resume", "s1", "--set", "sweep.trials=5"});
  CHECK(box.json({"wait", "s1"}).pluck("epoch") == "[3,3,1,3,3]");
  box.run(curves("[1], [2]", 1) + "pruner = 'asha'");
  CHECK(box.show("s2")["points"] == R"({"completed":2})");
}

TEST_CASE("a point is pruned with all its repeats") {
  Sandbox box;
  box.run(curves("[1], [2], [0.5]", 4) + "repeats = 3\npruner = 'asha'",
          {"--set", GENERATE("sweep.max_parallel=1", "sweep.max_parallel=3"), "--set", "model.step_time=50ms"});
  std::map<int64_t, std::set<std::string>> states;
  for (const Json& run : box.show("s1")["runs"].items()) states[run["point"].integer()].insert(run["state"].text());
  CHECK(states == decltype(states){{1, {"completed"}}, {2, {"pruned"}}, {3, {"completed"}}});
  CHECK(box.json({"best", "s1"})["runs"].size() == 3);
}

TEST_CASE("a sweep ends at its target, and goes on with a better one") {
  Sandbox box;
  box.run(curves("[3], [2], [1], [0.5], [0.1]", 1) + "target = 2");
  CHECK(box.show("s1")["reason"] == "target_reached");
  CHECK(box.show("s1")["runs"].size() == 2);
  CHECK(contains(box.engine({"resume", "s1"}).err, "sweep.target"));
  box.json({"resume", "s1", "--set", "sweep.target=0.7"});
  CHECK(box.json({"wait", "s1"}).size() == 4);
}

TEST_CASE("when its time is up a sweep's running trials finish their epochs, and still count") {
  Sandbox box;
  const std::string sweep =
      endless(5) + "[sweep]\nmethod = 'random'\ntime = '1h'\n[sweep.parameters]\nseed = { min = 0, max = 1e9 }";
  box.submit(sweep);
  eventually("one waits", [&] { return box.show("s1")["runs"].size() == 5; });
  box.json({"set", "s1", "sweep.time=1s"});
  const Json runs = box.json({"wait", "s1"});
  CHECK(box.show("s1")["reason"] == "time_limit");
  CHECK(runs.at(0)["state"] == "completed");
  CHECK(runs.at(4)["reason"] == "sweep_ended");
  CHECK(box.json({"best", "s1"})["mean"] == 1);
  box.json({"resume", "s1", "--set", "sweep.time=2h"});
  box.once_at_step("5");
  box.json({"early-stop", "s1"});
  CHECK(box.show("s1")["reason"] == "early_stopping");
}

TEST_CASE("keys that do not go together make a point infeasible, however many there are in a row", "[torch]") {
  Sandbox box;
  box.run(network(mlp_layers(8), "max_steps = 1") + R"(
    [sweep.parameters]
    'optimizer.type' = ['adam', 'sgd']
    optimizer = [{ momentum = 0.1 }, { momentum = 0.2 }, { momentum = 0.3 }, { momentum = 0.4 }, { momentum = 0.5 }, {}])");
  CHECK(box.show("s1")["points"] == R"({"completed":7,"infeasible":5})");
  CHECK(contains(box.show("1")["message"].text(), "optimizer.momentum"));
  for (const char* verb : {"resume", "logs"}) CHECK(contains(box.engine({verb, "1"}).err, "optimizer.momentum"));
  box.json({"rm", "1", box.json({"best", "s1"})["runs"].at(0).text()});
  CHECK(box.show("s1")["leaderboard"].size() == 10);
}

TEST_CASE("a range from 0 to 1 suits a key that must be under 1", "[torch]") {
  Sandbox box;
  box.run(network(cnn_layers(2), "max_steps = 1", 0) +
          "[sweep]\nmethod = 'sobol'\ntrials = 4\n[sweep.parameters]\n'model.layers.5.rate' = { min = 0, max = 1 }");
  CHECK(box.show("s1")["points"] == R"({"completed":4})");
}

TEST_CASE("a case that replaces the callbacks keeps the guard against NaN") {
  Sandbox box;
  box.run(replay("loss = [1, nan]", 3) + "[[sweep.cases]]\nname = 'bare'\ncallbacks = []", {}, 1);
  CHECK(box.show("1")["reason"] == "nan");
}

TEST_CASE("a stopped sweep starts again the trials that could not save") {
  Sandbox box;
  box.submit("model = { plugin = 'forgetful', until = 'go' }\n[sweep.parameters]\nseed = [1, 2]");
  eventually("both are made", [&] { return box.show("s1")["runs"].size() == 2; });
  box.once_at_step("2");
  box.json({"stop", "s1"});
  box.write("go", "");
  box.json({"resume", "s1"});
  CHECK(box.json({"wait", "s1"}).pluck("state") == R"(["completed","completed"])");
}

TEST_CASE("a sweep whose metric is never reported halts, and says which are") {
  Sandbox box;
  box.run(rates("method = 'tpe'\ntrials = 50\nmax_parallel = 1"), {"--set", "sweep.monitor=val_acc"}, 1);
  CHECK(box.show("s1")["runs"].size() == 5);
  CHECK(contains(box.show("s1")["message"].text(), "Its metrics are: learning_rate"));
  CHECK(box.engine({"best", "s1"}).status == 1);
}

}  // namespace
}  // namespace engine::test
