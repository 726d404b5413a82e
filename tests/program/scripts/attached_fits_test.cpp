// Scripts for Lightning, Hugging Face's Trainer and Keras that know nothing of the engine.
#include <catch2/generators/catch_generators.hpp>
#include <span>

#include "support/unedited.hpp"
#include "text/codec.hpp"

namespace engine::test {
namespace {

struct Framework {
  std::string script;
  const char* monitor;
  const char* name;
};

Framework each_framework() {
  return GENERATE(Framework{"python with_lightning.py", "val_loss", "Lightning"},
                  Framework{"python with_transformers.py", "eval_loss", "transformers"},
                  Framework{"python with_keras.py", "val_loss", "Keras"});
}

TEST_CASE("frameworks: paused within an epoch, at its end and between folds, a script ends as it does by hand") {
  const auto [script, monitor, name] = each_framework();
  CAPTURE(script);
  const Project project;
  const std::string command = script + " --folds 2";
  Process by_hand = project.by_hand(command);
  const Words gates{"0-25", "after-0", "1-39"};
  for (const std::string& gate : gates) project.close(gate);
  const std::string id = project.start_command({}, command);
  CHECK(project.pause_and_resume_at(id, gates[0])["step"] == 26);
  CHECK(project.pause_and_resume_at(id, gates[1])["step"] == 60);
  CHECK(project.pause_and_resume_at(id, gates[2])["step"] == 100);

  const Json run = project.wait(id);
  CHECK(run["step"] == 120);
  CHECK(run["attempts"] == 4);
  CHECK(run["attached"]["what"].text().starts_with(name));
  // Their steps, their callbacks' counts and bests, and a checksum of their weights.
  const auto expected = results_in(by_hand.wait().out);
  CHECK(expected.size() == 2);
  CHECK(results_in(project.file_of(id, "output.log")) == expected);

  const Json reports = project.json({"metrics", id});
  CHECK(reports.pluck("step") == "[20,40,60,80,100,120]");
  const auto losses = reports.pluck(monitor).items();
  const auto lowest = [&](int from) {
    return std::ranges::min(std::span(losses).subspan(from, 3), {}, &Json::number).number();
  };
  CHECK(lowest(0) < lowest(3));
  CHECK(run["best"]["metrics"][monitor] == lowest(3));
  CHECK(run["metrics"]["test_loss"].number() > 0);
  CHECK(SafetensorsReader(folder_of(run) / "best.safetensors").arrays_under("").size() > 4);
  CHECK(fs::exists(folder_of(run) / "weights.safetensors"));
}

TEST_CASE("frameworks: the best weights are the averaged ones that were validated, and a resume trains the others") {
  const auto [script, bias, gate] =
      GENERATE(std::tuple("python with_lightning.py --average", "layers.2.bias", "0-19"),
               std::tuple("python with_keras.py --average", "sequential/dense_1/bias", "0-validating-20"));
  CAPTURE(script);
  const Project project;
  Process by_hand = project.by_hand(script);
  project.close(gate);
  // The first validation is then the best, and the pause comes right after it.
  const std::string id = project.start_command({"--monitor", "val_loss", "--mode", "max"}, script);
  CHECK(project.pause_and_resume_at(id, gate)["step"] == 20);
  const Json run = project.wait(id);
  const std::string expected = by_hand.wait().out;
  CHECK(results_in(project.file_of(id, "output.log")) == results_in(expected));
  REQUIRE(run["best"]["epoch"] == 1);
  SafetensorsReader best(folder_of(run) / "best.safetensors");
  float saved = 0;
  std::memcpy(&saved, best.arrays_under(bias).front()->data, sizeof(saved));
  const std::string_view mark = "validates 1 ";
  CHECK(std::abs(saved - std::stod(expected.substr(expected.rfind(mark) + mark.size()))) < 1e-6);
}

TEST_CASE("frameworks: one command sweeps an unedited script with pruning, and names the right winner") {
  const auto [script, monitor, name] = each_framework();
  CAPTURE(script);
  const Project project;
  // The last learns next to nothing.
  const Json runs = project.run_command(
      {"--sweep", "lr=0.003,0.01,1e-7", "--monitor", monitor, "--pruner", "asha", "--set", "sweep.max_parallel=1"},
      script + " --epochs 4");
  CHECK(runs.pluck("state") == R"(["completed","completed","pruned"])");
  CHECK(runs.at(2)["step"] == 20);
  CHECK(results_in(project.file_of("3", "output.log")).empty());
  // By the script's own account, which is the last figure before its checksum.
  const auto best_of = [&](const char* id) {
    return std::stod(split(*results_in(project.file_of(id, "output.log")).begin(), ' ').end()[-2]);
  };
  const Json best = project.json({"best", "s1"});
  CHECK(best["params"]["model.args.lr"] == (best_of("1") < best_of("2") ? 0.003 : 0.01));
  CHECK(best["mean"] == std::min(best_of("1"), best_of("2")));
  CHECK(project.show("2")["settings"]["lr"] == 0.01);
}

TEST_CASE("frameworks: a script that the auto pruner sets aside and resumes ends as it does by hand") {
  const auto [script, monitor, name] = each_framework();
  CAPTURE(script);
  const Project project;
  Process by_hand = project.by_hand(script + " --epochs 4 --lr 0.01");
  const Json runs = project.run_command(
      {"--sweep", "lr=0.01,1e-7", "--monitor", monitor, "--pruner", "auto", "--set", "sweep.max_parallel=1"},
      script + " --epochs 4");
  CHECK(runs.pluck("state") == R"(["completed","pruned"])");
  CHECK(runs.at(0)["attempts"] == 2);
  CHECK(runs.pluck("step") == "[80,20]");
  CHECK(project.show("s1")["epochs_spent"] == 5);
  CHECK(results_in(project.file_of("1", "output.log")) == results_in(by_hand.wait().out));
}

TEST_CASE("frameworks: the experiment's early stopping ends each fold, with its best weights, and the script goes on") {
  const auto [script, monitor, name] = each_framework();
  CAPTURE(script);
  Project project;
  const Json run =
      project.run(fmt("[model]\nplugin = 'command'\ncommand = {}\nargs = {{ folds = 2, epochs = 9 }}\n",
                      dump_json(encode(split(script, ' ')))) +
                  callback("early_stopping",
                           fmt("monitor = '{}'\nmin_delta = 100\npatience = 1\nrestore_best_weights = true", monitor)));
  CHECK(run["reason"] == "early_stopping");
  CHECK(run["step"] == 80);
  CHECK(run["weights_epoch"] == 3);
  CHECK(results_in(project.file_of("1", "output.log")).size() == 2);
  // The script's own test is of the weights that it was given back.
  const double offset = std::string_view(name) == "Lightning" ? 1 : 0;
  if (std::string_view(name) != "Keras")
    CHECK(std::abs(run["metrics"]["test_loss"].number() + offset -
                   project.json({"metrics", "1"}).at(2)[monitor].number()) < 1e-5);
}

TEST_CASE("frameworks: fit.max_steps cuts a fit short within an epoch, which is validated, and the script goes on") {
  const auto [script, monitor, name] = each_framework();
  CAPTURE(script);
  const Project project;
  const Json run =
      project.run_command({"--set", "fit.max_steps=7", "--set", "optimizer.learning_rate=0.5"}, script).at(0);
  CHECK(run["step"] == 7);
  CHECK(run["best"]["step"] == 7);
  CHECK(run["monitor"] == monitor);
  CHECK(run["metrics"]["learning_rate"].number() > 0.3);
  CHECK(results_in(project.file_of("1", "output.log")).begin()->starts_with("result 0 7 7 "));
}

TEST_CASE(
    "frameworks: an unseeded split is the same on a resume, and a script that skips its finished fold is refused") {
  const Project project;
  project.write("folds.py", R"(import os, random, keras, numpy, torch
from gates import gate, show
show(random.random(), numpy.random.rand(), torch.rand(1).item(), list({"cat", "dog", "eel", "fox"}))
for fold in range(2):
    if os.path.exists(f"done-{fold}"):
        continue
    x = numpy.full((8, 1), fold)
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(x, x, epochs=2, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: gate(fold))])
    open(f"done-{fold}", "w").close()
)");
  project.close("1");
  const std::string id = project.start_command({}, "python folds.py");
  project.pause_and_resume_at(id, "1");
  CHECK(contains(project.wait(id, 1)["message"].text(), "fit 1 has other training data than when it began"));
  const std::string log = project.file_of(id, "output.log");
  CHECK(count_in(log, "\nresult ") == 2);
  CHECK(results_in(log).size() == 1);
}

TEST_CASE("frameworks: a Keras script with an unused optimizer and a folder named by the time resumes") {
  const Project project;
  project.write("gan.py", R"(import keras, numpy, time, torch
from gates import gate
class Own(keras.Model):
    def __init__(self):
        super().__init__()
        self.net, self.own, self.built = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]), keras.optimizers.Adam(), True
    def train_step(self, x):
        self.zero_grad()
        self.net(x).sum().backward()
        with torch.no_grad():
            self.own.apply([weight.value.grad for weight in self.net.weights], self.net.weights)
        return {"worse": self.own.iterations.value * 1.0}
model, best = Own(), f"logs/{time.time()}/best.weights.h5"
model.compile()
model.fit(numpy.ones((8, 1), "float32"), epochs=4, verbose=0, callbacks=[
    keras.callbacks.ModelCheckpoint(best, "worse", mode="min", save_best_only=True, save_weights_only=True),
    keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: gate(epoch))])
print("took", int(model.own.iterations))
model.load_weights(best)
)");
  project.close("1");
  const std::string id = project.start_command({}, "python gan.py");
  project.pause_and_resume_at(id, "1");
  project.wait(id);
  CHECK(contains(project.file_of(id, "output.log"), "took 4"));
}

TEST_CASE("frameworks: a printed val_loss does not take the place of the framework's own validation metric") {
  const Project project;
  project.write("prints.py", R"(import keras, numpy
x = numpy.ones((8, 1))
model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
def validate(epoch, logs):
    print("batch 0 val loss:", -epoch)
    logs["val/loss"] = epoch
model.fit(x, x, epochs=3, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=validate)])
)");
  const Json run = project.run_command({}, "python prints.py").at(0);
  CHECK(run["monitor"] == "val/loss");
  CHECK(run["best"]["epoch"] == 1);
}

TEST_CASE("frameworks: what a script prints between its fits is recorded") {
  const Project project;
  project.write("stages.py", R"(import keras, numpy, sys
x = numpy.ones((8, 1))
model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
for score in (3, 1, 2):
    model.fit(x, x, epochs=int(sys.argv[1]), verbose=0)
    print(f"val_error={score}")
)");
  CHECK(project.run_command({"--monitor", "val_error"}, "python stages.py 2").at(0)["best"]["metrics"]["val_error"] ==
        2);
  CHECK(project.json({"metrics", "1"}).pluck("val_error") == "[null,3.0,null,1.0,null,null]");
  // With patterns, a fit for each epoch is one training.
  const Json run =
      project.run_command({"--set", R"(model.metric_patterns.val_error='val_error=(\S+)')"}, "python stages.py 1")
          .at(0);
  CHECK(run["best"]["metrics"]["val_error"] == 1);
}

TEST_CASE("frameworks: a rate that is set holds against the script's schedule, also after a pause") {
  const auto [script, monitor, name] = each_framework();
  CAPTURE(script);
  const Project project;
  for (const char* gate : {"0-5", "0-25"}) project.close(gate);
  const std::string id = project.start_command({}, script);
  project.once_at(id, "0-5");
  project.json({"set", id, "optimizer.learning_rate=0"});
  project.open("0-5");
  project.pause_and_resume_at(id, "0-25");
  CHECK(project.wait(id)["metrics"]["learning_rate"] == 0);
  const Json losses = project.json({"metrics", id}).pluck(monitor);
  CHECK(losses.at(1) == losses.at(0));
  CHECK(losses.at(2) == losses.at(0));
}

TEST_CASE(
    "frameworks: a run of one epoch that validates every few steps is pruned, and resumes with accumulated batches") {
  const std::string script = GENERATE("python with_lightning.py --package pytorch_lightning --validate_every 4",
                                      "python with_transformers.py --validate_every 2");
  CAPTURE(script);
  const Project project;
  const std::string command = script + " --epochs 1 --accumulate 2";
  Process by_hand = project.by_hand(command + " --lr 0.01");
  project.close("0-4");
  project.run_command({"--detach", "--sweep", "lr=0.01,1e-7", "--pruner", "asha", "--set", "sweep.max_parallel=1"},
                      command);
  eventually("there is a trial", [&] { return project.json({"ls"}).size() == 1; });
  project.once_at("1", "0-4");
  Process pausing = project.start({"pause", "s1"});
  once_it_prints(project, "1", "Asked to pause");
  project.open("0-4");
  REQUIRE(pausing.wait().status == 0);
  project.json({"resume", "s1"});
  project.json({"wait", "s1"});
  CHECK(project.json({"metrics", "1"}).pluck("step") == "[2,4,6,8,10]");
  CHECK(results_in(project.file_of("1", "output.log")) == results_in(by_hand.wait().out));
  CHECK(project.show("2")["state"] == "pruned");
  CHECK(project.show("2")["step"] == 2);
  CHECK(project.json({"metrics", "1", "--steps"}).size() > 5);
}

TEST_CASE("frameworks: only a script whose resume is exact is pre-empted by default") {
  const auto [command, is_exact] =
      GENERATE(std::pair("python with_transformers.py", true), std::pair("python with_transformers.py --noisy", false));
  CAPTURE(command);
  Project project("[[devices]]\nname = 'cpu'\nslots = 1\n");
  project.close("0-10");
  const std::string id = project.start_command({}, command);
  project.once_at(id, "0-10");
  CHECK(contains(project.engine({"show", id}).out, "be pre-empted") == is_exact);
  const std::string urgent = project.submit(replay("loss = [1.0]", 1), {"--set", "resources.priority=1"});
  if (is_exact) once_it_prints(project, id, "Asked to pause");
  project.open("0-10");
  project.wait(urgent);
  CHECK(project.wait(id)["attempts"] == (is_exact ? 2 : 1));
}

TEST_CASE("frameworks: EngineCallback takes several fits, and stops within a validation") {
  const Project project;
  const std::string command = "python with_keras.py --folds 2 --explicit";
  Process by_hand = project.by_hand(command);
  project.close("1-validating-40");
  const std::string id = project.start_command({"--set", "model.attach=false"}, command);
  const Json paused = project.pause_and_resume_at(id, "1-validating-40");
  CHECK(paused["step"] == 100);
  CHECK(paused["epoch"] == 4);
  CHECK(project.wait(id)["epoch"] == 6);
  // Its fit() returned when it was paused, and the script printed once more.
  const auto printed = results_in(project.file_of(id, "output.log"));
  CHECK(printed.size() == 3);
  CHECK(std::ranges::includes(printed, results_in(by_hand.wait().out)));
}

TEST_CASE("frameworks: a script that fails after its fit is mended, and resumes without training again") {
  const Project project;
  const std::string source = read_file(project.dir() / "with_keras.py");
  project.write("with_keras.py", source + "raise KeyError('export')\n");
  CHECK(project.run_command({}, "python with_keras.py", 1)
            .at(0)["message"]
            .text()
            .starts_with("command: KeyError: 'export'\n"));
  project.write("with_keras.py", source + "import engine_sdk\nengine_sdk.current_run().summary(val_loss=7)\n");
  project.json({"resume", "1", "--refreeze"});
  const Json run = project.wait("1");
  CHECK(run["best"]["metrics"]["val_loss"] == 7);
  CHECK(run["step"] == 60);
  const std::string log = project.file_of("1", "output.log");
  CHECK(count_in(log, "Epoch 1/3") == 1);
  CHECK(count_in(log, "\nresult ") == 2);
  CHECK(results_in(log).size() == 1);
}

TEST_CASE(
    "frameworks: attaching yields to engine_sdk's own calls, to metric_patterns, and to a version that it does not "
    "know") {
  const Project project;
  const std::string source = read_file(project.dir() / "with_keras.py");
  const auto edit = [&](const std::string& text) {
    project.write("edited.py", replace_all(source, "    # The first fold", text + "\n    #"));
  };
  SECTION("its own reports") {
    edit(
        "    import engine_sdk\n    callbacks.append(keras.callbacks.LambdaCallback(on_epoch_end=lambda e, _: "
        "engine_sdk.current_run().report(val_error=e)))");
    const Json run = project.run_command({}, "python edited.py").at(0);
    CHECK(project.json({"metrics", "1"}).pluck("val_error") == "[0.0,1.0,2.0]");
    CHECK(run["metrics"]["val_loss"].is_null());
    CHECK(run["can_resume"] == "false");
  }
  SECTION("patterns") {
    project.close("0-25");
    const std::string id =
        project.start_command({"--set", R"(model.metric_patterns.error='val_loss: (\S+)')"}, "python with_keras.py");
    project.pause_and_resume_at(id, "0-25");
    CHECK(project.wait(id)["metrics"].size() == 1);
    CHECK(project.json({"metrics", id}).pluck("step") == "[20,40,60]");
  }
  SECTION("an unknown version") {
    edit("    keras.__version__ = '4.0.0'");
    const Json run = project.run_command({}, "python edited.py").at(0);
    CHECK(contains(events_of(project.show("1"), "warning").at(0), "could not attach to Keras 4.0.0"));
    CHECK(run["can_resume"] == "false");
    CHECK(project.json({"metrics", "1"}).pluck("val_loss").size() == 3);
  }
}

TEST_CASE("frameworks: the examples do not mention the engine, and learn") {
  const std::string script =
      GENERATE("train_lightning.py", "train_transformers.py", "train_accelerate.py", "train_hydra.py");
  const Project project;
  CHECK_FALSE(contains(read_file(project.dir() / script), "engine"));
  const Json run = project.run_command({}, "python " + script).at(0);
  CHECK(run["name"].text() + ".py" == script);
  CHECK(run["best"]["metrics"][run["monitor"].text().c_str()].number() < 0.3);
  CHECK(run["step"].integer() >= 150);
}

}  // namespace
}  // namespace engine::test
