// The `command` model, with programs that know nothing of the engine and with plain Python that uses the client.
#include "support/python.hpp"

namespace engine::test {
namespace {

std::string shell(const std::string& code) {
  return fmt("[model]\nplugin = 'command'\ncommand = ['sh', '-c', '''{}''']\n", code);
}

constexpr const char* loss_pattern = "metric_patterns = { loss = 'loss=(\\S+)' }\n";

// Its one weight depends on every batch and on their order. It dawdles while the file `slow` is there.
constexpr const char* learner = R"(
import os, time, engine_sdk
run = engine_sdk.current_run()
weight = 0
def load(path):
    global weight
    weight = int(path.read_text())
run.keep_state(save=lambda path: path.write_text(str(weight)), load=load)
curve = run.param("model.args.curve", [1.0])
for epoch in run.epochs(3):
    for batch in run.batches(range(run.param("model.args.batches", 4))):
        weight = (weight * 31 + epoch * 1000 + batch) % 1000003
        run.track(loss=weight)
        if os.path.exists("slow"):
            time.sleep(0.02)
    for _ in run.batches(range(2), training=False):
        pass
    rate = run.param("optimizer.learning_rate", 0)
    run.report(val_loss=curve[min(epoch, len(curve)) - 1], weight=weight, rate=rate)
print("interrupted" if run.interrupted else "final", weight)
)";

TEST_CASE("command: an unmodified argparse script is swept from a ten-line file") {
  Sandbox box;
  const std::string sweep = script(box, R"(
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--alpha", type=float, required=True)
parser.add_argument("--fast", action="store_true")
args = parser.parse_args()
for epoch in range(1, 3 if args.fast else 5):
    print(f"epoch {epoch}: val_loss={abs(args.alpha - 0.5) + 1 / epoch}")
)") + R"(metric_patterns = { val_loss = 'val_loss=(\S+)' }
[sweep]
monitor = "val_loss"
[sweep.parameters]
"model.args.alpha" = [-1e-5, 0.5, 2]
"model.args.fast" = [true, false]
)";
  CHECK(count_in(sweep, "\n") <= 10);
  const Json runs = box.json({"run", box.write("sweep.toml", sweep)});
  CHECK(runs.pluck("epoch") == "[2,4,2,4,2,4]");
  CHECK(runs.pluck("epochs") == runs.pluck("epoch"));
  CHECK(runs.at(3)["best"]["metrics"]["val_loss"] == 0.25);
  CHECK(runs.at(5)["best"]["metrics"]["val_loss"] == 1.75);
}

TEST_CASE("command: arguments are filled in, and the program runs beside its file") {
  Sandbox box;
  box.environment["PYTHONPATH"] = "/mine";
  box.write("sub/show.sh",
            "pwd; printf '<%s>' \"$@\"; echo; echo $PYTHONPATH $TF_FORCE_GPU_ALLOW_GROWTH "
            "$XLA_PYTHON_CLIENT_PREALLOCATE $OMP_NUM_THREADS");
  const Json run = box.json({"run", box.write("sub/show.toml", R"(seed = 7
[model]
plugin = "command"
command = ["sh", "show.sh", "{run.dir}/out", "{data.parts.1}-{seed}", '{"a": $HOME} {{seed}}']
args = { rate = 1.0, on = true, off = false, sizes = [1, 2], "-n" = "two {optimizer.type}" }
[data]
parts = ["a", "b"]
[optimizer]
type = "words"
)")})
                       .at(0);
  CHECK(run["epoch"] == 1);
  const std::string log = box.file_of("1", "output.log");
  CHECK(contains(log, fs::canonical(work_of(run)).string() + "\n"));
  CHECK(contains(log, "<" + run["dir"].text() + R"(/out><b-7><{"a": $HOME} {seed}>)"));
  for (const char* part : {"<--rate><1.0>", "<--on>", "<--sizes><1><2>", "<-n><two words>"}) CHECK(contains(log, part));
  CHECK(!contains(log, "--off"));
  CHECK(contains(log, ":/mine true false 1\n"));
}

TEST_CASE("command: what could not start is refused, with its key and a remedy") {
  Sandbox box;
  box.write("plain.txt", "");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"command = []", "model.command: it needs at least a program"},
      {"command = ['no-such-program']", "model.command.0: there is no program 'no-such-program'"},
      {"command = ['sh train.sh']", "give each word by itself"},
      {"command = ['./plain.txt']", "chmod +x"},
      {fmt("command = ['{}', 'lost.py']", plain_python()), "model.command.1: there is no "},
      {"command = ['sh', '{fit.epochs}']", "{fit.epochs} names a key that the experiment does not set"},
      {"command = ['sh']\nargs = { a = '{model.typo}' }", "model.args.a: {model.typo}"},
      {"command = ['sh']\ncwd = 'plain.txt'", "is not a folder"},
      {"command = ['sh']\nmetric_patterns = { loss = '(' }", "model.metric_patterns.loss: this is not"},
      {"command = ['sh']\nmetric_patterns = { loss = 'loss' }", "brackets around the number"},
      {"command = ['sh']\n[fit]\nsteps_per_epoch = 2", "the program decides where its epochs end"},
  };
  for (const auto& [keys, complaint] : cases) {
    const Outcome outcome = box.engine({"check", box.write("bad.toml", "[model]\nplugin = 'command'\n" + keys)});
    INFO(outcome.err);
    CHECK(outcome.status == 2);
    CHECK(contains(outcome.err, complaint));
  }
}

TEST_CASE("command: a program that fails gives the run its last lines") {
  Sandbox box;
  const Json failed = box.run(shell("echo loss=1; echo no such column >&2; exit 3") + loss_pattern, {}, 1);
  CHECK(failed["epoch"] == 1);
  CHECK(contains(failed["message"].text(), "status 3. Its last lines:\nloss=1\nno such column"));
  CHECK(contains(box.run(shell("kill -SEGV $$"), {}, 1)["message"].text(), "Segmentation fault"));
  const std::string unmatched = box.run(shell("echo cost=1") + loss_pattern)["id"].text();
  CHECK(contains(events_of(box.show(unmatched), "warning").at(0), "metric_patterns of loss"));

  const std::string raises = "import engine_sdk\nrun = engine_sdk.current_run()\nfor _ in run.epochs(2):\n    ";
  CHECK(contains(box.run(script(box, raises + "run.report(loss=[1])"), {}, 1)["message"].text(),
                 "TypeError: the metric 'loss' must be one number"));
  CHECK(box.run(script(box, raises + "run.report(loss=float('nan'))"), {}, 1)["reason"] == "nan");
  CHECK(contains(box.run(script(box, raises + "pass\nraise SystemExit('no export')"), {}, 1)["message"].text(),
                 "no export"));
  for (const char* words : {"torch.OutOfMemoryError", "CUBLAS_STATUS_ALLOC_FAILED"}) {
    const Json full = box.run(shell(fmt("echo {}; exit 1", words)) + "[resources]\nmemory = '100MiB'", {}, 1);
    CHECK(full["reason"] == "out_of_memory");
  }
}

TEST_CASE("command: a program keeps the name that it was called by, and one that cannot start says why") {
  Sandbox box;
  CHECK(contains(box.run(shell("echo called $0.; exit 1"), {}, 1)["message"].text(), "called sh."));
  fs::permissions(box.dir() / box.write("train", "#!/no/such/interpreter\n"), fs::perms::owner_all);
  const Json run = box.run("[model]\nplugin = 'command'\ncommand = ['./train']", {}, 1);
  CHECK(contains(run["message"].text(), "No such file or directory. Check its #! line"));
}

TEST_CASE("command: a program that knows nothing of the engine is stopped by SIGTERM, and cannot pause") {
  Sandbox box;
  const std::string id =
      box.submit(shell("trap 'echo farewell; exit 1' TERM; echo loss=1; sleep 600 & wait") + loss_pattern);
  box.once_at_step(id);
  CHECK(contains(box.engine({"pause", id}).err, "cannot save"));
  CHECK(box.json({"stop", id}).at(0)["state"] == "stopped");
  CHECK(contains(box.file_of(id, "output.log"), "farewell"));

  const std::string deaf = box.submit(shell("trap '' TERM; echo $$ >pid; echo up; sleep 600") + "exit_timeout = 0.1");
  once_it_prints(box, deaf, "up\n");
  CHECK(box.json({"stop", deaf}, 1).at(0)["state"] == "stopped");
  CHECK(contains(events_of(box.show(deaf), "warning").at(0), "exit_timeout"));
  CHECK(!is_alive(std::stoi(read_file(work_of(box.show(deaf)) / "pid"))));
}

TEST_CASE("command: callbacks end a watched program, and its last epoch does not") {
  Sandbox box;
  const std::string endless_program = shell("while :; do echo loss=1; sleep 0.01; done") + loss_pattern;
  const Json early = box.run(endless_program + callback("early_stopping", "monitor = 'loss'\npatience = 2"));
  CHECK(early["reason"] == "early_stopping");
  CHECK(early["epoch"] == 3);
  CHECK(box.run(endless_program + "[fit]\nepochs = 2")["epoch"] == 2);
  const Json last = box.run(shell("echo loss=1; sleep 0.3; touch exported") + loss_pattern + "[fit]\nepochs = 1");
  CHECK(fs::exists(work_of(last) / "exported"));
}

TEST_CASE("command: a script runs the same with and without the engine") {
  Sandbox box;
  const Json run = box.run(script(box, learner));
  CHECK(run["epoch"] == 3);
  CHECK(run["epochs"] == 3);
  CHECK(run["step"] == 12);
  const Outcome alone = run_alone(box, plain_python(), "train.py");
  CHECK(alone.out == fmt("final {}\n", static_cast<int64_t>(run["metrics"]["weight"].number())));
  CHECK(contains(box.file_of("1", "output.log"), alone.out));
  // The mean of 1000, 32001, 993033 and 784936.
  CHECK(box.json({"metrics", "1"}).at(0)["loss"] == 452742.5);
  CHECK(box.run(script(box, learner) + "[fit]\nepochs = 5")["epoch"] == 5);
  CHECK(box.run(script(box, learner) + "[fit]\nmax_steps = 6")["step"] == 6);
}

TEST_CASE("command: a script that keeps its state resumes exactly, from within an epoch") {
  Sandbox box;
  const std::string experiment = script(box, learner) + "args = { batches = 2000 }\n";
  const Json undisturbed = box.run(experiment);
  box.write("slow", "");
  const std::string id = box.submit(experiment);
  box.once_at_step(id, 3);
  const Json paused = box.json({"pause", id}).at(0);
  CHECK(paused["state"] == "paused");
  CHECK(paused["epoch"] == 0);
  CHECK(contains(box.file_of(id, "output.log"), "interrupted"));
  // That it can save must outlive the supervisor.
  box.json({"stop", id});
  box.json({"shutdown"});
  fs::remove(box.dir() / "slow");
  box.json({"resume", id});
  CHECK(weights_of(box.wait(id)) == weights_of(undisturbed));
  CHECK(timeless(box.json({"metrics", id})) == timeless(box.json({"metrics", "1"})));
}

TEST_CASE("command: a script without batches gives way to a run of higher priority, and repeats no epoch") {
  Sandbox box("[[devices]]\nname = 'cpu'\nslots = 1\n");
  box.write("slow", "");
  const std::string id = box.submit(script(box, R"(
import os, time, engine_sdk
run = engine_sdk.current_run()
seen = []
run.keep_state(save=lambda path: path.write_bytes(bytes(seen)), load=lambda path: seen.extend(path.read_bytes()))
for epoch in run.epochs(250):
    seen.append(epoch)
    time.sleep(0.2 if os.path.exists("slow") else 0)
    run.report(loss=1, seen=len(seen))
)"));
  box.once_at_step(id, 2);
  box.run(shell("rm slow") + "[resources]\npriority = 1");
  const Json run = box.wait(id);
  CHECK(run["attempts"] == 2);
  CHECK(run["epoch"] == 250);
  CHECK(run["metrics"]["seen"] == 250);
}

TEST_CASE("command: callbacks change a script's learning rate, stop it, and give it its best weights") {
  Sandbox box;
  const Json run = box.run(script(box, learner) +
                           "args = { curve = [3, 1, 2] }\n[optimizer]\nlearning_rate = 1.0\n[fit]\nepochs = 50\n" +
                           callback("reduce_lr_on_plateau", "patience = 1\nfactor = 0.5") +
                           callback("early_stopping", "patience = 3\nrestore_best_weights = true"));
  CHECK(run["reason"] == "early_stopping");
  CHECK(run["weights_epoch"] == 2);
  const Json epochs = box.json({"metrics", "1"});
  CHECK(epochs.size() == 5);
  CHECK(epochs.pluck("rate") == epochs.pluck("learning_rate"));
  CHECK(epochs.at(4)["rate"] == 0.25);
  CHECK(contains(box.file_of("1", "output.log"),
                 fmt("final {}\n", static_cast<int64_t>(epochs.at(1)["weight"].number()))));
}

TEST_CASE("command: engine set and stop reach a script that keeps no state") {
  Sandbox box;
  const std::string id = box.submit(script(box, R"(
import itertools, time, engine_sdk
run = engine_sdk.current_run()
run.on_change("optimizer.momentum", lambda value: print("momentum is", value))
for epoch in run.epochs():
    for batch in run.batches(itertools.count()):
        time.sleep(0.005)
print("left the loop")
)") + "[optimizer]\nmomentum = 0.9");
  box.once_at_step(id);
  box.json({"set", id, "optimizer.momentum=0.5"});
  once_it_prints(box, id, "momentum is 0.5");
  CHECK(contains(box.engine({"pause", id}).err, "cannot save"));
  CHECK(box.json({"stop", id}).at(0)["state"] == "stopped");
  CHECK(contains(box.file_of(id, "output.log"), "left the loop"));
}

TEST_CASE("command: a script may own its loop, leave it early, and hold a large state") {
  Sandbox box;
  const std::string reporter =
      script(box, "import engine_sdk\nwhile True:\n    engine_sdk.current_run().report(val_loss=1)");
  CHECK(box.run(reporter + callback("early_stopping", "patience = 1"))["epoch"] == 2);

  const Json left = box.run(script(box, R"(
import engine_sdk
run = engine_sdk.current_run()
state = bytes(range(256)) * 20000
def load(path):
    print("x" * 200000, "intact" if path.read_bytes() == state else "damaged")
run.keep_state(save=lambda path: path.write_bytes(state), load=load)
for epoch in run.epochs(10):
    run.report(loss=epoch)
    if epoch == 2:
        break
)") + callback("early_stopping", "monitor = 'loss'\npatience = 5\nrestore_best_weights = true"));
  CHECK(left["epoch"] == 2);
  CHECK(left["weights_epoch"] == 1);
  CHECK(contains(box.file_of("2", "output.log"), "intact"));
}

TEST_CASE("command: a script is measured after its first steps, and again once it is edited") {
  Sandbox box;
  const std::string source = R"(
import engine_sdk
run = engine_sdk.current_run()
for epoch in run.epochs():
    for batch in run.batches(range(5)):
        if batch == 1:
            held = b"x" * (100 << 20)
)";
  const std::string experiment = box.write("held.toml", script(box, source));
  const double measured = box.json({"run", experiment}).at(0)["memory"]["measured"].number();
  CHECK(measured > 100 << 20);
  CHECK(measured < 160 << 20);
  CHECK(!box.json({"check", experiment}).at(0)["memory"].is_null());
  box.write("train.py", source + "# edited\n");
  CHECK(box.json({"check", experiment}).at(0)["memory"].is_null());
}

TEST_CASE("command: the Python examples pass the check") {
  Sandbox box;
  const fs::path examples = source_directory() / "experiments" / "python";
  const std::string python = "model.command.0=" + plain_python();
  CHECK(box.json({"check", examples / "keras.toml", examples / "torch.toml", "--set", python}).size() == 2);
}

}  // namespace
}  // namespace engine::test
