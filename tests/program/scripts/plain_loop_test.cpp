// A PyTorch loop that knows nothing of the engine, and what it logs to trackers.
#include <catch2/generators/catch_generators.hpp>

#include "support/unedited.hpp"

namespace engine::test {
namespace {

/// Three epochs of ten steps. The other parts come before it, after each step, and after each epoch.
std::string loop(const std::string& before, const std::string& each_step, const std::string& each_epoch) {
  return fmt(R"(import os, signal, subprocess, sys, torch
from gates import gate
weight = torch.zeros(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], 1.0)
{}
step = 0
try:
    for epoch in range(3):
        for _ in range(10):
            gate(step)
            optimizer.param_groups[0]["lr"] = 1.0
            weight.grad = -torch.ones(1)
            optimizer.step()
            step += 1
            {}
        {}
finally:
    print("left at", weight.item())
)",
             before, each_step, each_epoch);
}

constexpr const char* prints_loss = R"(print(f"Val loss: {3 - epoch}"))";

TEST_CASE("frameworks: a plain loop has steps, takes a rate against its own, and is stopped between two steps") {
  const Project project;
  project.write("loop.py", loop("", "", prints_loss));
  project.write("run.sh", "python loop.py && echo exported\n");
  for (const char* gate : {"4", "14"}) project.close(gate);
  const std::string id = project.start_command({}, "sh run.sh");
  project.once_at(id, "4");
  project.json({"set", id, "optimizer.learning_rate=0.5"});
  project.open("4");
  project.once_at(id, "14");
  const std::string shown = project.engine({"show", id}).out;
  CHECK(contains(shown, "PyTorch 2."));
  CHECK(contains(shown, "set optimizer.learning_rate; it cannot pause"));
  CHECK(project.tell_at(id, "14", "stop")["state"] == "stopped");
  const std::string log = project.file_of(id, "output.log");
  CHECK(contains(log, "left at 10.0\n"));
  CHECK_FALSE(contains(log, "exported"));
  CHECK(project.json({"metrics", id}).pluck("step") == "[10]");
}

TEST_CASE("frameworks: a plain loop with a SIGTERM handler is stopped through that") {
  const Project project;
  project.write("loop.py", loop("signal.signal(signal.SIGTERM, lambda *_: sys.exit(print('saved')))", "", prints_loss));
  project.close("14");
  const std::string id = project.start_command({}, "python loop.py");
  project.once_at(id, "14");
  CHECK(project.json({"stop", id}).at(0)["state"] == "stopped");
  CHECK(contains(project.file_of(id, "output.log"), "saved\nleft at 14.0\n"));
}

TEST_CASE("frameworks: a plain loop is measured through its first validation") {
  needs_true_sizes();
  const Project project;
  project.write("loop.py",
                loop("", "", std::string("cache = torch.ones(200 << 20, dtype=torch.uint8); ") + prints_loss));
  project.write("light.py", loop("", "", prints_loss));
  const auto measured = [&](const char* file) {
    return project.engine({"run", "--json", "--", "python", file}).json().at(0)["memory"]["measured"].number();
  };
  CHECK(measured("loop.py") - measured("light.py") > 150 << 20);
}

TEST_CASE(
    "frameworks: a child script's steps, settings and loaders are not the run's, and a person's sitecustomize runs") {
  Project project;
  project.write("own/sitecustomize.py", "import builtins\nbuiltins.customized = 'yes'\n");
  project.environment["PYTHONPATH"] = project.dir() / "own";
  project.write("helper.py",
                loop("import argparse; argparse.ArgumentParser().parse_args(namespace=argparse.Namespace(helper=1))",
                     "", "pass"));
  project.write(
      "loop.py",
      loop(R"(import argparse; argparse.ArgumentParser().parse_args(namespace=argparse.Namespace(own=customized))
subprocess.run([sys.executable, "helper.py"], check=True)
def train_a_little(rows):
    optimizer.step()
    return rows
)",
           "",
           std::string("list(torch.utils.data.DataLoader([1, 2], num_workers=1, collate_fn=train_a_little, "
                       "multiprocessing_context='fork')); ") +
               prints_loss));
  CHECK(project.run_command({}, "python loop.py").at(0)["step"] == 30);
  CHECK(project.show("1")["settings"] == R"({"own":"yes"})");
  CHECK(project.json({"metrics", "1"}).pluck("step") == "[10,20,30]");
}

TEST_CASE("trackers: what a script logs to one is the run's metrics, and still goes there") {
  struct Tracker {
    const char* setup;
    const char* output;
  };
  const auto [setup, output] = GENERATE(
      Tracker{"from torch.utils.tensorboard import SummaryWriter\nlog = SummaryWriter('board').add_scalar", "board"},
      Tracker{"from tensorboardX import SummaryWriter\nlog = SummaryWriter('board').add_scalar", "board"},
      Tracker{"import wandb\nwandb.init()\nlog = lambda name, value, step: wandb.log({name: value, 'note': 'text'}, "
              "step=step)",
              "wandb"},
      Tracker{"import mlflow\nmlflow.set_tracking_uri('file:tracked')\nmlflow.set_experiment('test')\nlog = "
              "mlflow.log_metric",
              "tracked"});
  CAPTURE(setup);
  Project project;
  const std::string python = variable(project.environment, "ENGINE_TEST_TRACKERS_PYTHON");
  if (python.empty()) SKIP("ENGINE_TEST_TRACKERS_PYTHON does not name a Python that has the trackers");
  project.environment.insert(
      {{"WANDB_MODE", "offline"}, {"WANDB_ERROR_REPORTING", "false"}, {"MLFLOW_DISABLE_TELEMETRY", "true"}});
  for (const char* name : {"WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"})
    project.environment[name] = project.home() / "wandb";
  // It prints the same first, less exactly.
  project.write(
      "loop.py",
      loop(setup, "log('train/loss', 1 / step, step)",
           R"(print("val/loss:", 3 - epoch); log("val/loss", 3.25 - epoch, step); log("val/acc", epoch, step))"));
  const Json run = project.run_command({"--monitor", "val/loss"}, python + " loop.py").at(0);
  const Json reports = project.json({"metrics", "1"});
  CHECK(reports.pluck("epoch") == "[1,2,3]");
  CHECK(reports.pluck("val/loss") == "[3.25,2.25,1.25]");
  CHECK(reports.pluck("val/acc") == "[0.0,1.0,2.0]");
  const Json steps = project.json({"metrics", "1", "--steps"});
  CHECK(steps.size() == 30);
  CHECK(steps.at(9) == R"({"step":10,"train/loss":0.1,"val/loss":3.25,"val/acc":0.0})");
  const auto has_the_metric = [](const fs::directory_entry& file) {
    return file.is_regular_file() &&
           (contains(file.path().string(), "val/acc") || contains(read_file(file), "val/acc"));
  };
  CHECK(std::ranges::any_of(fs::recursive_directory_iterator(work_of(run) / output), has_the_metric));
}

TEST_CASE("frameworks: a plain loop over folds is scored by its last, and one over stages by its best") {
  const Project project;
  project.write("loop.py", R"(import sys, torch
kept = []
for fold, losses in enumerate([[0.5, 0.1], [0.6, 0.7], [0.4, 0.45]]):
    if fold == 0 or sys.argv[1] == "folds":
        model = torch.nn.Linear(1, 1)
        kept.append(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    for epoch, loss in enumerate(losses, 1):
        for _ in range(3):
            optimizer.step()
        print(f"Epoch {epoch}/2 val_loss: {loss}")
)");
  const std::vector<std::string> limit =
      GENERATE(std::vector<std::string>{}, std::vector<std::string>{"--set", "fit.epochs=2"});
  const Json folds = project.run_command(limit, "python loop.py folds").at(0);
  CHECK(folds["best"]["metrics"]["val_loss"] == 0.4);
  CHECK(project.json({"metrics", "1"}).pluck("step") == "[3,6,9,12,15,18]");
  CHECK(project.run_command(limit, "python loop.py stages").at(0)["best"]["metrics"]["val_loss"] == 0.1);
}

TEST_CASE("trackers: a validation metric that is logged for each batch counts by its mean") {
  Project project;
  const std::string python = variable(project.environment, "ENGINE_TEST_TRACKERS_PYTHON");
  if (python.empty()) SKIP("ENGINE_TEST_TRACKERS_PYTHON does not name a Python that has the trackers");
  project.write("loop.py", loop(R"(from torch.utils.tensorboard import SummaryWriter
log = SummaryWriter('board').add_scalar
@torch.no_grad()
def validate(epoch):
    for batch, loss in enumerate([0.0, 6.0 - epoch, 3.0 - 2 * epoch]):
        log("val_loss", loss, 3 * epoch + batch)
        log("val_acc", batch, 3 * epoch + batch)
)",
                                "", "validate(epoch)"));
  CHECK(project.run_command({}, python + " loop.py").at(0)["best"]["metrics"]["val_loss"] == 1.0);
  const Json reports = project.json({"metrics", "1"});
  CHECK(reports.pluck("val_loss") == "[3.0,2.0,1.0]");
  CHECK(reports.pluck("val_acc") == "[1.0,1.0,1.0]");
  CHECK(reports.pluck("step") == "[10,20,30]");
  CHECK(project.json({"metrics", "1", "--steps"}).size() >= 9);
}

TEST_CASE("frameworks: a validation loss that is printed for each batch counts by its mean, or by its summary") {
  const auto [line, summary, expected] =
      GENERATE(std::tuple("Test: [{batch}/3] val_loss {loss}", "", "[3.0,2.0,1.0]"),
               std::tuple("Epoch {epoch + 1}/3, batch {batch}: val_loss {loss}", "", "[3.0,2.0,1.0]"),
               std::tuple("Epoch {epoch + 1} step {batch + 1} val_loss: {loss}", "", "[3.0,2.0,1.0]"),
               std::tuple("{batch + 1}/3 val_loss {loss}", "; print(f'val_loss {9 - epoch}')", "[9.0,8.0,7.0]"));
  CAPTURE(line);
  const Project project;
  project.write("loop.py",
                loop(fmt("def validate(epoch):\n    for batch, loss in enumerate([0, 6 - epoch, 3 - 2 * epoch]): "
                         "print(f'{}')",
                         line),
                     "", fmt("validate(epoch){}", summary)));
  project.run_command({}, "python loop.py");
  const Json reports = project.json({"metrics", "1"});
  CHECK(reports.pluck("val_loss") == expected);
  CHECK(reports.pluck("step") == "[10,20,30]");
}

TEST_CASE("frameworks: of a name that is printed for training and for validation, only the latter is a score") {
  const std::string training = "print(f'Epoch: [{epoch}][{step % 10:2}/10] Acc@1 {90 + epoch + step % 2}')";
  const std::string batches = "[print(f'Test: [{i}/2] Acc@1 {20 * i + epoch} ({10 * i + epoch})') for i in (1, 2)]";
  const auto [each_epoch, expected] = GENERATE_COPY(table<std::string, const char*>(
      {{batches + "; print(f' *   Acc@1 {70 + epoch} Acc@5 99')", "[70.0,71.0,72.0]"},
       {batches, "[20.0,21.0,22.0]"},
       {"print('Train Acc@1 99'); print(f'Test set: Acc@1: {epoch + 1}/4 (1%)')", "[0.25,0.5,0.75]"},
       {"print('Test: [1/8] Acc@1 85'); print(f' * Acc@1 {70 + epoch}')", "[70.0,71.0,72.0]"},
       {"pass", "[90.5,91.5,92.5]"}}));
  CAPTURE(each_epoch);
  const Project project;
  project.write("loop.py", loop("", training, each_epoch));
  CHECK(project.run_command({"--monitor", "Acc@1"}, "python loop.py").at(0)["epoch"] == 3);
  CHECK(project.json({"metrics", "1"}).pluck("Acc@1") == expected);
  CHECK(project.json({"metrics", "1", "--steps"}).size() >= 30);
}

TEST_CASE("frameworks: training lines are no score, also without an epoch's number or before a late validation") {
  const Project project;
  const std::string training =
      GENERATE("Train: {epoch} [{(step - 1) % 10}/10] Acc: 99", "Epoch {epoch} [{(step - 1) % 10}/10] Acc: 99");
  CAPTURE(training);
  project.write("loop.py", loop("", fmt("print(f'{}')", training), "if epoch == 2: print('Test: [0/1] Acc: 70')"));
  CHECK(project.run_command({"--monitor", "Acc"}, "python loop.py").at(0)["best"]["metrics"]["Acc"] == 70.0);
}

TEST_CASE("frameworks: a test's batches are not averaged with those of the validation before it") {
  const Project project;
  project.write("loop.py", loop("", "",
                                "[print(f'{split}: [{i}/2] acc {acc}') for split, acc in [('Val', 72), ('Test', "
                                "60)][:1 + epoch // 2] for i in (1, 2)]"));
  project.run_command({"--monitor", "acc"}, "python loop.py");
  CHECK(project.json({"metrics", "1"}).pluck("acc") == "[72.0,72.0,72.0,60.0]");
}

TEST_CASE("frameworks: a numbered validation that is printed just before a pause is kept for the resume") {
  const Project project;
  project.write("loop.py", R"(import os, signal, torch
from gates import gate
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1.0)
for epoch in range(int(open("done").read()) if os.path.exists("done") else 0, 3):
    optimizer.step()
    print(f"Epoch {epoch + 1} step {epoch + 1} val_loss: {[0.5, 0.1, 0.4][epoch]}")
    open("done", "w").write(str(epoch + 1))
    gate(epoch)
)");
  project.close("1");
  const std::string id = project.start_command({"--set", "model.resume_args=[]"}, "python loop.py");
  project.once_at(id, "1");
  project.json({"pause", id});
  project.open("1");
  project.json({"resume", id});
  project.wait(id);
  CHECK(project.json({"metrics", id}).pluck("val_loss") == "[0.5,0.1,0.4]");
}

TEST_CASE("frameworks: a validation that is printed with its training batch is a report of its own") {
  const Project project;
  project.write("loop.py", loop("", "if step % 5 == 0: print(f'[{step}/30] val_loss {step}')", ""));
  project.run_command({}, "python loop.py");
  const Json reports = project.json({"metrics", "1"});
  CHECK(reports.pluck("val_loss") == "[5.0,10.0,15.0,20.0,25.0,30.0]");
  CHECK(reports.pluck("step") == "[5,10,15,20,25,30]");
}

TEST_CASE("frameworks: Hydra's values are swept by their own names, and are the run's settings") {
  const Project project;
  const Json runs = project.run_command({"--sweep", "optim.lr=1e-5,0.01"}, "python train_hydra.py epochs=2");
  CHECK(project.json({"best", "s1"})["params"]["model.args.optim.lr"] == 0.01);
  CHECK(project.show("1")["settings"]["optim"]["lr"] == 1e-5);
  CHECK(project.show("1")["settings"]["model"]["width"] == 64);
  CHECK(runs.pluck("epoch") == "[2,2]");
}

}  // namespace
}  // namespace engine::test
