#include <csignal>

#include "support/scripts.hpp"

namespace engine::test {
namespace {

std::string printed_by(Sandbox& box, const std::string& source, const std::string& python = plain_python()) {
  const Outcome outcome = run_alone(box, python, box.write("notebook.py", "import engine_sdk\n" + source));
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

TEST_CASE("a notebook's few lines submit, wait and read a sweep from a file, a dict or a command") {
  Sandbox box;
  box.write("sweep.toml", in_shell(box, "echo val_loss=9; echo val_loss=$2") + sweep_of(5));
  CHECK(printed_by(box, R"(
import pathlib
sweep = engine_sdk.submit("sweep.toml", set={"sweep.trials": 3})
print(sweep, sweep.wait()["state"], sweep.best()["params"])
print([row["best.val_loss"] for row in sweep.rows()], len(sweep.curves()))
note = 'it\'s "é" \\ \n \U0001f600'
run = engine_sdk.submit({
    "name": "123 go", "note": note,
    "model": {"plugin": "command", "command": ["sh", pathlib.Path("train.sh")], "args": {"a.b": 1e-5}},
    "fit": {"monitor": "val_loss"},
}, after=sweep)
print(run.wait(check=True)["metrics"], run.show()["note"] == note, run == engine_sdk.get("123 go"))
run.set(tags=["x"], note="true")
print([(row["id"], row["note"]) for row in engine_sdk.ls("tag:x")], "val_loss=9" in run.logs())
print(engine_sdk.submit(["sh", "train.sh", "-n", 4], {"fit.monitor": "val_loss"}).wait()["metrics"])
)") == R"(engine_sdk.get('s1') completed {'model.args.n': 1}
[1.0, 2.0, 3.0] 6
{'val_loss': 1e-05} True True
[(4, 'true')] True
{'val_loss': 4.0}
)");
}

TEST_CASE("the Python API's errors are exceptions with the command's message") {
  Sandbox box;
  box.write("bad.toml", replay("loss = [1.0]", 1) + "epoch = 3");
  box.write("fails.toml", in_shell(box, "exit 4"));
  const std::string printed = printed_by(box, R"(
for attempt in (lambda: engine_sdk.submit("bad.toml"), lambda: engine_sdk.get(12), lambda: engine_sdk.submit({"seed": None}),
                lambda: engine_sdk.submit("fails.toml").wait(check=True)):
    try:
        attempt()
    except engine_sdk.EngineError as error:
        print(type(error).__name__, error.status, error)
)");
  CHECK(printed.starts_with("UsageError 2 " + box.engine({"run", "bad.toml"}).err.substr(7) + "EngineError 1 " +
                            box.engine({"show", "12"}).err.substr(7)));
  CHECK(contains(printed, "seed: an experiment cannot hold None"));
  CHECK(contains(printed, "EngineError 1 1 fails: failed"));
}

TEST_CASE("an interrupted wait leaves the runs going, and a wait outlasts a crash of the supervisor") {
  Sandbox box;
  box.once_at_step(box.submit(unruly("until = 'go'")));
  CHECK(printed_by(box, fmt(R"(
import os, pathlib, signal, threading
run = engine_sdk.get(1)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
for timeout in (None, 0.1):
    try:
        run.wait(timeout)
    except (KeyboardInterrupt, TimeoutError) as error:
        print(type(error).__name__, run.state)
def crash():
    os.kill({}, signal.SIGKILL)
    pathlib.Path("go").touch()
threading.Timer(0.2, crash).start()
print(run.wait()["state"])
)",
                            box.supervisor_pid())) == "KeyboardInterrupt running\nTimeoutError running\ncompleted\n");
}

}  // namespace
}  // namespace engine::test
