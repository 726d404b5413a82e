// A sweep's winner is its best trial.
#include <catch2/generators/catch_generators.hpp>

#include "support/python.hpp"

namespace engine::test {
namespace {

/// Three trials whose `metric` is 0.1, 0.9 and 0.5. Ends inside [sweep].
std::string scored(const std::string& metric) {
  return fmt(
      "[model]\nplugin = 'command'\ncommand = ['echo']\narg_style = 'name=value'\nmetric_patterns = {{ '{}' = "
      "'q=(\\S+)' }}\n"
      "[sweep]\nparameters.'model.args.q' = [0.1, 0.9, 0.5]\n",
      metric);
}

// It validates every `every` epochs. A larger size overfits: its loss is lower, and its val_loss higher.
constexpr const char* overfitter = R"(
import engine_sdk
run = engine_sdk.current_run()
size, every = run.param("model.args.size"), run.param("model.args.every")
run.keep_state(save=lambda path: path.write_text(str(epoch)), load=lambda path: None)
for epoch in run.epochs():
    validation = {"val_loss": size + 1 / epoch, "val/acc": -abs(size - 3) - abs(epoch - 2)} if epoch % every == 0 else {}
    run.report(loss=1 / (size * epoch), **validation)
)";

/// Ends inside [sweep].
std::string overfitting(const Sandbox& box, int every, int epochs) {
  return script(box, overfitter) +
         fmt("args.every = {}\n[fit]\nepochs = {}\n[sweep]\nparameters.'model.args.size' = [1, 2, 3, 4, 5, 6, 7, 8]\n",
             every, epochs);
}

TEST_CASE("ranking: a score is maximised and a loss minimised, and every output says which") {
  const auto [metric, goal, best] = GENERATE(table<std::string, std::string, double>(
      {{"val/acc", "highest", 0.9}, {"mAP50", "highest", 0.9}, {"dice_loss", "lowest", 0.1}}));
  Sandbox box;
  const std::string file =
      box.write("s.toml", scored(metric) + (GENERATE(true, false) ? fmt("monitor = '{}'", metric) : ""));
  for (const Words& command :
       {Words{"check", file}, {"run", file}, {"best", "s1"}, {"show", "s1"}, {"show", "1"}, {"ls"}}) {
    CAPTURE(command);
    CHECK(contains(box.engine(command).out, fmt("{} {}", goal, metric)));
  }
  CHECK(box.json({"best", "s1"})["mean"] == best);
  CHECK(box.show("1")["mode"] == box.show("s1")["mode"]);
}

TEST_CASE("ranking: a name that does not say which way is refused, wherever it is watched") {
  Sandbox box;
  const std::string curve = replay("score = [1, 3, 2, 2]", 4);
  for (const std::string& experiment : {scored("score") + "monitor = 'score'", curve + "monitor = 'score'",
                                        curve + callback("early_stopping", "monitor = 'score'")}) {
    const Outcome outcome = box.engine({"check", box.write("a.toml", experiment)});
    CHECK(outcome.status == 2);
    CHECK(contains(outcome.err,
                   R"(.monitor: the name 'score' does not say whether higher or lower is better. Add mode = "max")"));
  }
  CHECK(contains(box.engine({"check", box.write("a.toml", scored("score"))}).err, "sweep.monitor: this key is needed"));
  // Said once, it holds for the callbacks too.
  const Json run = box.run(curve + "monitor = 'score'\nmode = 'max'" +
                           callback("early_stopping", "monitor = 'score'\npatience = 2\nrestore_best_weights = true"));
  CHECK(run["best"]["epoch"] == 2);
  CHECK(run["weights_epoch"] == 2);
}

TEST_CASE("ranking: early stopping restores the best weights by a score, also when a run's file is given another") {
  Sandbox box;
  const Json run =
      box.run(replay("val_dice = [0.5, 0.9, 0.2, 0.3], val_wer = [3, 2, 1, 4]", 4) +
              callback("early_stopping", "monitor = 'val_dice'\npatience = 2\nrestore_best_weights = true"));
  CHECK(epoch_in(folder_of(run) / "weights.safetensors") == 2);
  const Json again = box.json({"run", folder_of(run) / "experiment.toml", "--set", "fit.monitor=val_wer", "--set",
                               "callbacks.early_stopping.monitor=val_wer"})
                         .at(0);
  CHECK(again["best"]["epoch"] == 3);
  CHECK(again["weights_epoch"] == 3);
}

TEST_CASE("ranking: a plugin declares which way its metrics go") {
  Sandbox box;
  const std::string declaring = replay("loss = [1]", 3) + "monitor = 'val_altitude'" + callback("altimeter") +
                                callback("early_stopping", "monitor = 'val_altitude'\nrestore_best_weights = true");
  const Json run = box.run(declaring);
  CHECK(run["mode"] == "max");
  CHECK(run["best"]["epoch"] == 3);
  CHECK(run["weights_epoch"] == 3);
  // What a callback of one's own adds needs no pattern.
  box.run(scored("loss") + "monitor = 'val_altitude'" + callback("altimeter"));
}

TEST_CASE("ranking: a run whose last score or loss is not finite has diverged") {
  Sandbox box;
  const Json diverged = box.run(replay("val_loss = [0.5, nan, nan]", 3), {}, 1);
  CHECK(diverged["reason"] == "nan");
  CHECK(contains(diverged["message"].text(), "the last val_loss is not finite"));
  CHECK(epoch_in(folder_of(diverged) / "best.safetensors") == 1);
  CHECK(box.run(replay("val_acc = [0.9, 0.1], val_loss = [0.5, inf]", 2) + "monitor = 'val_acc'", {}, 1)["reason"] ==
        "nan");
  CHECK(box.run(replay("val_loss = [0.5, nan, 0.4], val_aux_loss = [nan]", 3))["state"] == "completed");

  const std::string more = GENERATE(std::string(), callback("terminate_on_nan", "enabled = false"),
                                    callback("early_stopping", "patience = 1\nrestore_best_weights = true"));
  box.run(replay("val_loss = [1]", 3) + more +
          "[sweep.parameters]\n'model.metrics.val_loss' = [[0.5, nan, nan], [0.55]]");
  box.json({"shutdown"});
  CHECK(box.json({"best", "s1"})["mean"] == 0.55);
  CHECK(box.show("s1")["leaderboard"].pluck("state") == R"(["completed","diverged"])");
}

TEST_CASE("ranking: with validation every second epoch, a sweep goes by it") {
  Sandbox box;
  box.run(overfitting(box, 2, 5) + GENERATE("", "monitor = 'val_loss'"));
  const Json best = box.json({"best", "s1"});
  CHECK(best["monitor"] == "val_loss");
  CHECK(best["mean"] == 1.25);
  CHECK(best["best_epochs"] == "[4]");
  CHECK(box.show("s1")["points"] == R"({"completed":8})");
  CHECK(box.json({"metrics", "1"}).pluck("val_loss") == "[null,1.5,null,1.25,null]");
}

TEST_CASE("ranking: pruners count the monitor's reports, from min_epochs on") {
  const auto [pruner, epochs] = GENERATE(table<const char*, const char*>({
      {"'asha'", "[20,5,5,5,5,5,5,5]"},
      {"{ type = 'asha', min_epochs = 6 }", "[20,10,10,10,10,10,10,10]"},
      {"{ type = 'median', startup_trials = 2, min_epochs = 10 }", "[20,20,10,10,10,10,10,10]"},
  }));
  Sandbox box;
  box.run(overfitting(box, 5, 20) + fmt("max_parallel = 1\ntrials = 3\npruner = {}", pruner));
  box.json({"shutdown"});
  box.json({"resume", "s1", "--set", "sweep.trials=8"});
  CHECK(box.json({"wait", "s1"}).pluck("epoch") == epochs);
  CHECK(box.json({"best", "s1"})["params"]["model.args.size"] == 1);
}

TEST_CASE("ranking: trials that start together are not pruned by their training loss before they validate") {
  Sandbox box;
  box.run(replace_all(overfitting(box, 5, 10), "1, 2, 3, 4, 5, 6, 7, 8", "4, 3, 2, 1") + "pruner = 'asha'");
  CHECK(box.json({"best", "s1"})["params"]["model.args.size"] == 1);
  for (const Json& run : box.json({"wait", "s1"}).items()) CHECK(run["epoch"].integer() >= 5);
}

TEST_CASE("ranking: a sweep without a score fails with the cause, and its monitor can be corrected") {
  Sandbox box;
  const std::string sweep = overfitting(box, 1, 3) + "monitor = 'val_acc'\nmax_parallel = 1\n";
  box.run(sweep + "trials = 4", {}, 1);
  CHECK(box.show("s1")["reason"] == "no_score");
  CHECK(contains(box.engine({"show", "s1"}).out,
                 "does not report sweep.monitor, 'val_acc'. Its metrics are: loss, val/acc, val_loss"));
  CHECK(contains(box.engine({"set", "s1", "sweep.monitor=val_acc"}).err, "'val/acc'"));
  box.json({"shutdown"});
  CHECK(contains(box.engine({"set", "s1", "sweep.monitor=val/acc"}).out, "highest val/acc"));
  box.json({"shutdown"});
  box.json({"wait", "s1"});
  const Json best = box.json({"best", "s1"});
  CHECK(best["params"]["model.args.size"] == 3);
  CHECK(best["best_epochs"] == "[2]");
  CHECK(box.json({"run", best["file"].text()}).at(0)["best"]["epoch"] == 2);
  box.json({"set", "s1", "sweep.mode=min"});
  CHECK(box.json({"best", "s1"})["params"]["model.args.size"] == 1);

  // One that halted goes on by the new metric.
  box.run(sweep, {}, 1);
  CHECK(box.show("s2")["runs"].size() == 5);
  box.json({"resume", "s2", "--set", "sweep.monitor=loss"});
  CHECK(box.json({"wait", "s2"}).size() == 8);
  CHECK(box.json({"best", "s2"})["params"]["model.args.size"] == 8);

  box.run("model = { plugin = 'command', command = ['true'] }\n[sweep.parameters]\n'model.args.a' = [1, 2]", {}, 1);
  CHECK(contains(box.show("s3")["message"].text(), "It reports no metrics"));
}

TEST_CASE("ranking: after a correction, weights of another epoch are never passed off as the best") {
  Sandbox box;
  box.run(replay("val_loss = [1, 2, 3], val_acc = [1, 3, 2], val_f1 = [1, 2, 3]", 3) +
          "[sweep.parameters]\nseed = [1]");
  const std::string file = box.write("next.toml", replay("", 1) + "[init]\nweights = 'run:s1:best'");
  const auto epoch_taken = [&] {
    return epoch_in(box.json({"check", file}).at(0)["experiment"]["init"]["weights"].text());
  };
  box.json({"set", "s1", "sweep.monitor=val_acc"});
  CHECK(contains(box.engine({"check", file}).err, "highest val_acc at epoch 2, whose weights were not kept"));
  box.json({"set", "s1", "sweep.monitor=val_f1"});
  CHECK(epoch_taken() == 3);
  box.json({"set", "s1", "sweep.monitor=val_loss"});
  CHECK(epoch_taken() == 1);

  box.submit(endless() + "[sweep.parameters]\nseed = [1]");
  CHECK(contains(box.engine({"set", "s2", "sweep.monitor=loss"}).err, "engine pause s2"));
}

TEST_CASE("ranking: the training loss is not taken in place of a score whose meaning is in doubt") {
  Sandbox box;
  for (const char* other : {"val_score", "test_acc", "ep_rew_mean"}) {
    const Outcome outcome = box.engine(
        {"check", box.write("a.toml", scored("loss")), "--set", fmt("model.metric_patterns.{}=r=(.+)", other)});
    CHECK(contains(outcome.err, "sweep.monitor: this key is needed"));
  }
  box.run(replay("loss = [1], val_score = [1]", 1) + "[sweep.parameters]\nseed = [1, 2]", {}, 1);
  CHECK(contains(box.show("s1")["message"].text(), "No sweep.monitor is named"));
  box.json({"set", "s1", "sweep.monitor=val_score", "sweep.mode=max"});
  CHECK(box.show("s1")["state"] == "completed");
}

TEST_CASE("ranking: a new monitor drops the old one's target") {
  Sandbox box;
  box.run(overfitting(box, 1, 2) + "max_parallel = 1\ntarget = 1.6");
  box.json({"resume", "s1", "--set", "sweep.monitor=loss", "--set", "sweep.trials=3"});
  CHECK(box.json({"wait", "s1"}).size() == 3);
}

TEST_CASE("ranking: a monitor that no pattern can supply is refused") {
  Sandbox box;
  for (const auto& watcher :
       {std::string("monitor = 'val_acc'"), callback("early_stopping"), std::string("[fit]\nmonitor = 'loss'")}) {
    const Outcome outcome = box.engine({"check", box.write("a.toml", scored("val/acc") + watcher)});
    CHECK(outcome.status == 2);
    CHECK(contains(outcome.err, "has no pattern for"));
  }
}

TEST_CASE("ranking: under a pruner, a parameter with no effect has no importance") {
  Sandbox box;
  box.run(script(box, R"(
import engine_sdk
run = engine_sdk.current_run()
x = run.param("model.args.x")
for epoch in run.epochs(16):
    run.report(val_loss=(x - 0.3) ** 2 + 1 / epoch)
)") +
          fmt("[sweep]\n{}\ntrials = 24\nmax_parallel = 1\npruner = 'asha'\n",
              GENERATE("method = 'grid'", "method = 'random'")) +
          "parameters = { 'model.args.idle' = [1, 2, 3], 'model.args.x' = { min = 0, max = 1, step = 0.14 } }");
  const Json sweep = box.show("s1");
  CHECK(sweep["points"]["pruned"].integer() > 10);
  CHECK(sweep["importance"]["model.args.idle"].number() < 0.01);
}

TEST_CASE("ranking: a partial point does not improve on the winner") {
  Sandbox box;
  box.write("t.sh", "[ $1$2 != 11 ] && echo val_loss=$1");
  box.run(
      "model = { plugin = 'command', command = ['sh', 't.sh', '{data.q}', '{seed}'], metric_patterns.val_loss = "
      "'val_loss=(.+)' }\n"
      "[sweep]\nrepeats = 2\nparameters.'data.q' = [3, 1, 2]",
      {}, 1);
  CHECK(box.show("s1")["leaderboard"].pluck("state") == R"(["completed","completed","partial"])");
  CHECK(box.show("s1")["improvements"].pluck("mean") == Json(json::array{3.0, 2.0}));
}

TEST_CASE("ranking: a sweep's time or target lets a watched script write its model") {
  Sandbox box;
  box.write("t.sh",
            "echo val_loss=$2; [ $2 = 1 ] || until [ -e \"$PROJECT/go\" ]; do sleep 0.02; echo val_loss=$2; done; "
            "touch model-$2");
  box.submit(
      "model = { plugin = 'command', command = ['sh', 't.sh'], metric_patterns.val_loss = 'val_loss=(.+)' }\n"
      "[sweep]\nmax_parallel = 2\nparameters.'model.args.q' = [1, 2, 3, 4]");
  eventually("two are training", [&] { return box.show("s1")["runs"].size() == 3; });
  box.once_at_step("3");
  box.json({"set", "s1", GENERATE("sweep.time=1ms", "sweep.target=1")});
  box.once_at_step("2", box.show("2")["step"].integer() + 5);
  box.write("go", "");
  CHECK(box.json({"wait", "s1"}).pluck("reason") == R"(["finished","finished","finished"])");
  for (const std::string id : {"2", "3"}) CHECK(fs::exists(work_of(box.show(id)) / ("model-" + id)));
}

// It validates every 100 steps, and dawdles while the file `slow` is there.
constexpr const char* frequent_validator = R"(
import os, time, engine_sdk
run = engine_sdk.current_run()
state = [0]
run.keep_state(save=lambda path: path.write_text(str(state[0])), load=lambda path: state.__setitem__(0, int(path.read_text())))
for epoch in EPOCHS:
    for batch in BATCHES:
        state[0] += 1
        time.sleep(0.01 if os.path.exists("slow") else 0)
        if state[0] % 100 == 0:
            run.report(val_loss=abs(state[0] - 300))
print("holds", state[0])
)";

std::string validating(const Sandbox& box, const char* epochs, const char* batches) {
  return script(box, replace_all(replace_all(frequent_validator, "EPOCHS", epochs), "BATCHES", batches)) +
         "[fit]\nepochs = 2\n";
}

TEST_CASE("reports: a script that reports within its epochs trains on, and every report counts") {
  const auto [epochs, batches] = GENERATE(table<const char*, const char*>({{"run.epochs()", "run.batches(range(500))"},
                                                                           {"range(2)", "run.batches(range(500))"},
                                                                           {"run.epochs()", "range(500)"}}));
  Sandbox box;
  const Json run = box.run(validating(box, epochs, batches));
  CHECK(contains(box.file_of("1", "output.log"), "holds 1000\n"));
  CHECK(run["epoch"] == 2);
  CHECK(run["best"]["metrics"]["val_loss"] == 0);
  CHECK(box.json({"metrics", "1"}).pluck("epoch") == "[1,1,1,1,1,2,2,2,2,2]");
  SafetensorsReader best(folder_of(run) / "best.safetensors");
  CHECK(std::string(static_cast<const char*>(best.arrays_under("state").front()->data), 3) == "300");
}

TEST_CASE("reports: those within an epoch stop a run early, and resume exactly") {
  Sandbox box;
  const std::string experiment = validating(box, "run.epochs()", "run.batches(range(1000))") +
                                 callback("early_stopping", "patience = 2\nrestore_best_weights = true");
  const Json run = box.run(experiment);
  CHECK(run["step"] == 500);
  CHECK(run["best"]["step"] == 300);
  CHECK(contains(run["message"].text(), "for 2 reports"));
  CHECK(contains(box.file_of("1", "output.log"), "holds 300\n"));

  box.write("slow", "");
  const std::string id = box.submit(experiment);
  box.once_at_step(id, 101);
  box.json({"pause", id});
  fs::remove(box.dir() / "slow");
  box.json({"resume", id});
  CHECK(box.wait(id)["attempts"] == 2);
  CHECK(timeless(box.json({"metrics", id})) == timeless(box.json({"metrics", "1"})));
}

TEST_CASE("reports: two calls at an epoch's end make one row") {
  Sandbox box;
  box.run(script(box, fmt("import engine_sdk\nrun = engine_sdk.current_run()\nfor e in {}:\n  run.report(loss=e)\n  "
                          "run.report(val_loss=-e)\nprint('saved')",
                          GENERATE("run.epochs()", "range(1, 3)"))) +
          "[fit]\nepochs = 2");
  CHECK(contains(box.file_of("1", "output.log"), "saved"));
  CHECK(box.json({"metrics", "1"}).pluck("loss") == "[1.0,2.0]");
  CHECK(box.json({"metrics", "1"}).pluck("val_loss") == "[-1.0,-2.0]");
}

}  // namespace
}  // namespace engine::test
