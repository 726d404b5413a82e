// A script's work survives a stop, a pause, a crowded device and a shutdown.
#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "support/python.hpp"

namespace engine::test {
namespace {

constexpr const char* pattern = "metric_patterns = { val_loss = 'val_loss=(\\S+)' }\n";
constexpr const char* short_grace = "stop_grace = '200ms'\n[[devices]]\nname = 'cpu'\nslots = 4\n";

void once_it_can_resume(const Sandbox& box, const std::string& id, int epoch) {
  eventually("it has trained",
             [&] { return box.show(id)["epoch"].integer() >= epoch && box.show(id)["can_resume"] == "true"; });
}

TEST_CASE("a script that saves at SIGTERM has the time for it, under a shell too") {
  Sandbox box(short_grace);
  box.write("train.py", R"(
import signal, sys, time
def save(*_):
    time.sleep(5)
    open("saved", "w").write("whole")
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
print("up")
time.sleep(600)
)");
  box.write("run.sh", plain_python() + " train.py\necho done\n");
  const std::string id = box.submit("[model]\nplugin = 'command'\ncommand = ['sh', 'run.sh']\n");
  once_it_prints(box, id, "up");
  CHECK(box.json({"stop", id}).at(0)["killed"] == "false");
  CHECK(read_file(work_of(box.show(id)) / "saved") == "whole");
}

TEST_CASE("a pause waits for a long validation, and for a long save") {
  Sandbox box(short_grace);
  const std::string id = box.submit(script(box, R"(
import time, engine_sdk
run = engine_sdk.current_run()
def save(path):
    time.sleep(1.5)
    path.write_text("state")
run.keep_state(save=save, load=print)
for epoch in run.epochs(3):
    for batch in run.batches(range(5)):
        time.sleep(0.05)
    print("validating")
    time.sleep(3)
    run.report(val_loss=1 / epoch)
)"));
  once_it_prints(box, id, "validating");
  const Json run = box.json({"pause", id}).at(0);
  CHECK(run["killed"] == "false");
  CHECK(run["epoch"] == 1);
  CHECK(!fs::is_empty(folder_of(run) / "checkpoints"));
}

TEST_CASE("a loop of the script's own has its state before it trains") {
  Sandbox box;
  const std::string id = box.submit(script(box, R"(
import os, time, engine_sdk
run, state = engine_sdk.current_run(), {"epoch": 0}
run.keep_state(save=lambda path: path.write_text(str(state["epoch"])), load=lambda path: state.update(epoch=int(path.read_text())))
run.on_change("optimizer.rate", lambda rate: state.update(rate=rate))
for epoch in range(state["epoch"], 40):
    time.sleep(0 if os.path.exists(os.environ["PROJECT"] + "/go") else 0.2)
    state["epoch"] += 1
    print("trained", epoch)
    run.report(val_loss=1 / state["epoch"], rate=state.get("rate", 1))
)") + "[optimizer]\nrate = 1\n");
  once_it_can_resume(box, id, 1);
  box.json({"set", id, "optimizer.rate=2"});
  box.json({"pause", id});
  box.write("go", "");
  box.json({"resume", id});
  const Json run = box.wait(id);
  CHECK(run["epoch"] == 40);
  CHECK(run["metrics"]["rate"] == 2);
  CHECK(count_in(box.file_of(id, "output.log"), "trained 0\n") == 1);
}

TEST_CASE("what a script initialises between keep_state and its loop does not undo a resume") {
  Sandbox box;
  const std::string id = box.submit(script(box, R"(
import os, time, engine_sdk
run, state = engine_sdk.current_run(), {}
run.keep_state(save=lambda path: path.write_text(str(state["sum"])), load=lambda path: state.update(sum=int(path.read_text())))
state["sum"] = 0
for epoch in run.epochs(40):
    time.sleep(0 if os.path.exists(os.environ["PROJECT"] + "/go") else 0.2)
    for batch in run.batches(range(1)):
        state["sum"] += epoch
    run.report(loss=state["sum"])
)"));
  once_it_can_resume(box, id, 2);
  box.json({"pause", id});
  box.write("go", "");
  box.json({"resume", id});
  CHECK(box.wait(id)["metrics"]["loss"] == 820);
}

TEST_CASE("saving and loading a script's state take no second copy of it") {
  Sandbox box("host_memory = '340MiB'\n");
  const std::string id = box.submit(script(box, R"(
import os, time, engine_sdk
run, state = engine_sdk.current_run(), bytearray(b"x") * (200 << 20)
run.keep_state(save=lambda path: path.write_bytes(state), load=lambda path: open(path, "rb").readinto(state))
for epoch in run.epochs(30):
    for batch in run.batches(range(1)):
        time.sleep(0 if os.path.exists(os.environ["PROJECT"] + "/go") else 0.2)
        state[-1] = epoch
    run.report(val_loss=1, last=state[-1])
)"));
  once_it_can_resume(box, id, 4);
  box.json({"pause", id});
  box.write("go", "");
  box.json({"resume", id});
  const Json run = box.wait(id);
  CHECK(run["attempts"] == 2);
  CHECK(run["memory"]["peak"].number() < 1.2 * (200 << 20));
  CHECK(fs::file_size(folder_of(run) / "weights.safetensors") > 200 << 20);
}

TEST_CASE("with resume_args, a script that keeps its own checkpoint is paused, and its curve goes on") {
  Sandbox box;
  // Its checkpoint is at every other epoch, so some are printed twice.
  const std::string label = GENERATE("f'epoch {epoch} '", "f'epoch {epoch + 1} '", "f'Epoch {epoch + 1}/8\\n'");
  const std::string id = box.submit(script(box, fmt(R"(
import sys, time
first = int(open("checkpoint").read()) if "--resume" in sys.argv else 0
for epoch in range(first, 8):
    print({} + f"val_loss={{[9, 1, 3, 4, 5, 6, 7, 8][epoch]}}")
    if epoch % 2: open("checkpoint", "w").write(str(epoch + 1))
    if epoch == 4 and first == 0: time.sleep(600)
)",
                                                    label)) +
                                    pattern + "resume_args = ['--resume']\n");
  once_it_can_resume(box, id, 5);
  CHECK(box.json({"pause", id}).at(0)["state"] == "paused");
  box.json({"resume", id});
  const Json run = box.wait(id);
  CHECK(run["best"]["epoch"] == 2);
  const Json curve = box.json({"metrics", id});
  CHECK(curve.pluck("epoch") == "[1,2,3,4,5,6,7,8]");
  CHECK(curve.at(5)["val_loss"] == 6);
  CHECK(curve.at(7)["val_loss"] == 8);
}

TEST_CASE("with resume_args, no epoch is lost that ends after SIGTERM, or just before a SIGKILL") {
  Sandbox box;
  const std::string id = box.submit(script(box, R"(
import os, signal, sys, time
told = []
signal.signal(signal.SIGTERM, lambda *_: told.append(True))
first = int(open("checkpoint").read()) if "--resume" in sys.argv else 0
for epoch in range(first, 6):
    while epoch == 3 and not told and not first: print("working"); time.sleep(0.1)
    print(f"epoch {epoch} val_loss={[9, 8, 7, 1, 5, 6][epoch]}")
    open("checkpoint", "w").write(str(epoch + 1))
    if told: sys.exit(0)
)") + pattern + "resume_args = ['--resume']\n");
  once_it_can_resume(box, id, 3);
  once_it_prints(box, id, "working");
  if (GENERATE(true, false)) {
    box.json({"pause", id});
  } else {
    ::kill(static_cast<pid_t>(box.show(id)["pid"].integer()), SIGKILL);
    box.wait(id, 1);
  }
  box.json({"resume", id});
  CHECK(box.wait(id)["best"]["epoch"] == 4);
  CHECK(box.json({"metrics", id}).pluck("epoch") == "[1,2,3,4,5,6]");
}

TEST_CASE("a pause within an epoch changes nothing, with a DataLoader and dropout") {
  Sandbox box;
  const std::string experiment = script(box, R"(
import os, time, torch, engine_sdk, engine_sdk.torch
torch.manual_seed(0)
run = engine_sdk.current_run()
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(0.5), torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
loader = torch.utils.data.DataLoader(torch.randn(800, 4), 4)
engine_sdk.torch.keep_state(model, optimizer)
for epoch in run.epochs(2):
    for batch in run.batches(loader):
        optimizer.zero_grad(); model(batch).square().mean().backward(); optimizer.step()
        if not os.path.exists(os.environ["PROJECT"] + "/go"): time.sleep(0.1)
    run.report(loss=model[0].weight.sum())
)",
                                        frameworks_python(box));
  const std::string id = box.submit(experiment);
  box.once_at_step(id, 2);
  box.json({"pause", id});
  box.write("go", "");
  box.json({"resume", id});
  CHECK(box.wait(id)["metrics"] == box.run(experiment)["metrics"]);
}

TEST_CASE("scripts that cannot resume are packed cautiously, so each trains once") {
  Sandbox box("host_memory = '400MiB'\n[[devices]]\nname = 'cpu'\nslots = 4\n");
  const Json runs = box.json({"run", box.write("s.toml", script(box, R"(
import time
model = b"x" * (100 << 20)
for epoch in range(1, 7):
    time.sleep(0.2)
    print(f"val_loss={1 / epoch}")
export = b"y" * (150 << 20)
time.sleep(1.5)
)") + pattern + "[sweep.parameters]\n'model.args.a' = [1, 2, 3]\n")});
  CHECK(runs.pluck("attempts") == "[1,1,1]");
}

TEST_CASE("a run that can resume makes way for one that cannot") {
  Sandbox box("host_memory = '400MiB'\n[[devices]]\nname = 'cpu'\nslots = 4\n");
  const std::string grower = box.submit(script(box, R"(
import os, time
for epoch in range(1, 6): print(f"val_loss={1 / epoch}")
while not os.path.exists(os.environ["PROJECT"] + "/grow"): time.sleep(0.05)
export = b"y" * (250 << 20)
while not os.path.exists(os.environ["PROJECT"] + "/go"): time.sleep(0.05)
)") + pattern);
  const std::string saver = box.submit(unruly("holds = '200MiB'\nuntil = 'go'"));
  box.once_at_step(saver, 5);
  box.write("grow", "");
  box.once(saver, "state", "queued");
  box.write("go", "");
  CHECK(box.wait(grower)["attempts"] == 1);
  CHECK(box.wait(saver)["attempts"] == 2);
}

TEST_CASE("a script that runs out of memory alone fails once") {
  Sandbox box;
  const Json run = box.run(script(box, R"(
import time
for epoch in range(1, 6): print(f"val_loss={1 / epoch}"); time.sleep(0.1)
raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
)") + pattern,
                           {}, 1);
  CHECK(run["reason"] == "out_of_memory");
  CHECK(run["attempts"] == 1);
}

TEST_CASE("shutdown ends a run that cannot resume only by force, and a resume then says that it starts again") {
  Sandbox box;
  const std::string plain = box.submit(script(box, "import time\nprint('val_loss=1')\ntime.sleep(600)") + pattern);
  const std::string saver = box.submit(endless());
  box.once_at_step(plain);
  box.once_at_step(saver);
  const Outcome refusal = box.engine({"shutdown"});
  CHECK(refusal.status == 1);
  CHECK(contains(refusal.err, "--force"));
  CHECK(box.show(plain)["state"] == "running");
  CHECK(box.show(saver)["state"] == "paused");

  CHECK(contains(box.json({"shutdown", "--force"}).at(0)["message"].text(), "from the beginning"));
  box.json({"resume", plain});
  CHECK(events_of(box.once(plain, "attempts", "2"), "restarted").size() == 1);
}

std::vector<fs::path> shared_memory_with(const std::string& text) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator("/dev/shm")) {
    const bool is_the_engines = entry.path().filename().string().starts_with("engine-");
    if (is_the_engines && contains(try_read_file(entry).value_or(""), text)) files.push_back(entry);
  }
  return files;
}

TEST_CASE("a sweep resumes in the environment that it was submitted with, whose secrets never reach the disk") {
  Sandbox box;
  const std::string secret = "secret-of-" + box.dir().parent_path().filename().string();
  box.environment["TOKEN"] = secret;
  box.environment["OTHER"] = "first";
  box.environment["PYTHONPATH"] = "/first";
  box.write("s.toml", script(box, R"(
import os, time
print("has", os.environ["TOKEN"][:6], os.environ.get("OTHER"), os.environ["PYTHONPATH"].split(":")[-1], os.environ.get("NEW"))
while not os.path.exists(os.environ["PROJECT"] + "/go"): time.sleep(0.05)
print("val_loss=1")
)") + pattern + "[sweep]\nmax_parallel = 1\n[sweep.parameters]\n'model.args.a' = [1, 2]\n");
  box.json({"run", "--detach", "s.toml"});
  eventually("it has a trial", [&] { return box.engine({"show", "1"}).status == 0; });
  once_it_prints(box, "1", "has");
  box.json({"shutdown", "--force"});
  for (const auto& entry : fs::recursive_directory_iterator(box.dir().parent_path())) {
    if (entry.is_regular_file()) CHECK(!contains(read_file(entry), secret));
  }
  REQUIRE(shared_memory_with(secret).size() == 1);
  CHECK(fs::status(shared_memory_with(secret).front()).permissions() == static_cast<fs::perms>(0600));

  box.environment["TOKEN"] = "second";
  box.environment["PYTHONPATH"] = "/second";
  box.environment["NEW"] = "new";
  box.environment.erase("OTHER");
  box.write("go", "");
  std::string expected = "has secret first /first None";
  SECTION("as it was") { CHECK(box.engine({"resume", "--all"}).err.empty()); }
  SECTION("with one variable replaced") {
    CHECK(box.engine({"resume", "--all", "--env", "OTHER"}).status == 2);
    box.json({"resume", "--all", "--env", "TOKEN"});
    expected = "has second first /first None";
  }
  SECTION("after a reboot") {
    fs::remove(shared_memory_with(secret).front());
    CHECK(contains(box.engine({"resume", "--all"}).err, "has not got: OTHER."));
    expected = "has second None /first None";
  }
  box.json({"wait", "s1"});
  for (const char* trial : {"1", "2"}) CHECK(contains(box.file_of(trial, "output.log"), expected));
  box.json({"shutdown"});
  eventually("it is forgotten", [&] { return shared_memory_with(secret).empty(); });
}

}  // namespace
}  // namespace engine::test
