#include <catch2/generators/catch_generators.hpp>

#include "support/scripts.hpp"

namespace engine::test {
namespace {

TEST_CASE("trials that run together each read back their own model, and say what they wrote") {
  Sandbox box;
  const Json runs = box.json({"run", box.write("s.toml", in_shell(box, R"(
mkdir -p out/logs; echo $2 >best.pt; touch out/a out/logs/b "$PROJECT/started-$2"
until [ -e "$PROJECT/started-1" ] && [ -e "$PROJECT/started-2" ]; do sleep 0.02; done
echo val_loss=$(cat best.pt)
)") + "[resources]\nmemory = '50MiB'\n" + sweep_of(2))});
  CHECK(losses_of(runs) == Json(json::array{1.0, 2.0}));
  CHECK(events_of(box.show("1"), "wrote").at(0).starts_with("best.pt, out/ (2 files): "));
  CHECK(files_under(work_of(runs.at(0))) == "best.pt out/a out/logs/b");
}

TEST_CASE("relative paths, paths from __file__ and walks find what they did") {
  Sandbox box;
  box.write("../data/x.csv", "1");
  box.write("data/x.csv", "2");
  box.write("data/prepare.py", "");
  write_many(box, "data/images/cats");
  write_many(box, "data/images/dogs");
  box.run(replay("", 1));
  const Json run = box.run(script(box, R"(
import glob, os, pathlib, pickle
assert all(pickle.loads(pickle.dumps(each)) is each for each in (os.chdir, os.replace, os.path.realpath))
here = pathlib.Path(__file__).resolve().parent
assert open("../data/x.csv").read() == (here.parent / "data/x.csv").read_text() == "1"
assert open("data/x.csv").read() == (here / "data/x.csv").read_text() == "2"
assert open(f"../../{here.parent.name}/data/x.csv").read() == "1"
assert os.path.exists("runs/1-experiment1/weights.safetensors")
assert os.environ["PWD"] == os.getcwd()
assert len(os.listdir("data/images/cats")) == 300
assert len(glob.glob("**/*.png", recursive=True)) == 600
assert sum(len(names) for _, _, names, _ in os.fwalk("data/images")) == 600
assert len(list(pathlib.Path("data").rglob("*.png"))) == 600
for follows in (False, True):
    assert sum(name.endswith(".png") for _, _, names in os.walk(".", followlinks=follows) for name in names) == 600
)"));
  CHECK(files_under(folder_of(run) / ".root").find(".png") == std::string::npos);
  CHECK(files_under(work_of(run)).empty());
}

TEST_CASE("in Python, a write to what was left in the project makes it the run's own") {
  Sandbox box;
  for (const char* file : {"model.pt", "log.csv", "outputs/model.pt", "outputs/old.pt", "../results.csv"})
    box.write(file, "left");
  if (GENERATE(true, false)) write_many(box, "outputs");
  const std::string before = files_under(box.dir() / "outputs");
  const std::string write = GENERATE(
      R"(open("model.pt", "w").write("new"); result = "model.pt")",
      R"(open("log.csv", "a").write("new"); result = "log.csv"; assert open(result).read() == "leftnew")",
      R"(open("../results.csv", "w").write("new"); result = "../results.csv")",
      R"(result = Path("outputs/model.pt").resolve(); result.write_text("new"))",
      R"(os.makedirs("outputs/a/b"); result = "outputs/a/b/c"; open(result, "x").write("new"))",
      R"(open("new", "w").write("new"); result = "outputs/model.pt"; os.replace("new", result); os.remove("outputs/old.pt"))",
      R"(os.rename("outputs", "earlier"); result = "earlier/model.pt"; open(result, "w").write("new"))",
      R"(shutil.rmtree("outputs"); os.mkdir("outputs"); result = "outputs/a"; open(result, "w").write("new"))",
      R"(Path("new").write_text("new"); result = Path("new").replace("outputs/model.pt"))",
      R"(os.remove("old.pt", dir_fd=os.open("outputs", os.O_RDONLY)); result = "new"; open(result, "w").write("new"))",
      R"(import sqlite3; sqlite3.connect("file:outputs/a.db?mode=rwc", uri=True).execute("pragma user_version = 1"); result = "new"; open(result, "w").write("new"))",
      R"(os.chdir("outputs"); os.system("printf new >fresh"); result = "fresh")");
  INFO(write);
  const Json run = box.run(
      script(box, "import os, shutil\nfrom pathlib import Path\n" + write + "\nprint('at', os.path.abspath(result))"));
  const std::string log = box.file_of("1", "output.log");
  const fs::path result = split(log.substr(log.find("\nat ") + 4), '\n').front();
  CHECK(result.string().starts_with(folder_of(run).string()));
  CHECK(read_file(result).ends_with("new"));
  for (const char* file : {"model.pt", "log.csv", "outputs/model.pt", "../results.csv"})
    CHECK(read_file(box.dir() / file) == "left");
  CHECK(files_under(box.dir() / "outputs") == before);
  CHECK(events_of(box.show("1"), "warning").empty());
}

TEST_CASE("torch.save, safetensors and h5py write the run's own file") {
  Sandbox box;
  const Words files{"model.pt", "outputs/traced.pt", "model.safetensors", "model.h5"};
  for (const std::string& file : files) box.write(file, "left");
  write_many(box, "outputs");
  const Json run = box.run(script(box, R"(
import h5py, safetensors.torch, torch
torch.save({"a": torch.ones(1)}, "model.pt")
torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)).save("outputs/traced.pt")
safetensors.torch.save_file({"a": torch.ones(1)}, "model.safetensors")
h5py.File("model.h5", "w").close()
assert torch.load("model.pt")["a"] == 1
)",
                                  frameworks_python(box)));
  for (const std::string& file : files) CHECK(read_file(box.dir() / file) == "left");
  CHECK(files_under(work_of(run)) == "model.h5 model.pt model.safetensors outputs/traced.pt");
}

TEST_CASE("a linked file that changes halts the sweep by name, and a resume goes on once it is out of the way") {
  Sandbox box(one_slot);
  const std::string file = GENERATE("model.pt", "outputs/model.pt", "many/best/model.pt");
  box.write(file, "left");
  write_many(box, "many");
  box.run(
      in_shell(box, fmt("echo $2 >{0}; echo val_loss=$(cat {0})", file)) + "[sweep]\nmax_parallel = 1\n" + sweep_of(3),
      {}, 1);
  const Json sweep = box.show("s1");
  CHECK(sweep["reason"] == "input_changed");
  CHECK(contains(sweep["message"].text(), file + " changed"));
  CHECK(sweep["runs"].pluck("state") == R"(["failed"])");

  // In a folder that is linked whole, a new file would be shared too.
  if (file.starts_with("many")) return;
  fs::remove(box.dir() / file);
  box.json({"resume", "s1"});
  CHECK(losses_of(box.json({"wait", "s1"})) == Json(json::array{1.0, 2.0, 3.0}));
}

TEST_CASE("data that is edited halts a sweep that reads it, and other files may change") {
  Sandbox box(one_slot);
  box.write("rows.csv", "1");
  box.write("sweep.log", "");
  block_the_queue(box);
  const std::string sweep =
      box.submit(in_shell(box, "ls -lL *.log >/dev/null; echo val_loss=$(cat rows.csv)") + sweep_of(2));
  const bool is_read = GENERATE(true, false);
  box.write(is_read ? "rows.csv" : "sweep.log", "2");
  box.write("go", "");
  box.json({"wait", sweep}, is_read ? 1 : 0);
  CHECK(contains(box.show(sweep)["message"].text(), "rows.csv changed") == is_read);
}

TEST_CASE("a shell that empties a linked folder halts the sweep") {
  Sandbox box(one_slot);
  write_many(box, "samples");
  box.run(in_shell(box, "rm samples/*; echo val_loss=1") + sweep_of(3), {}, 1);
  CHECK(contains(box.show("s1")["message"].text(), "samples changed"));
}

TEST_CASE("a sweep halts if its trials resume from a checkpoint that a run by hand has left") {
  Sandbox box(one_slot);
  box.write("checkpoints/last.ckpt", "99");
  box.write("checkpoints/pretrained.ckpt", "1");
  const std::string saved = GENERATE("last.ckpt", "last-v1.ckpt");
  const auto experiment = [&](const char* loaded) {
    return script(box, fmt("name = 'checkpoints/{}'\nstart = open(name).read()\nopen('checkpoints/{}', "
                           "'w').write(start)\nprint('val_loss=' + start)",
                           loaded, saved)) +
           loss_pattern;
  };
  box.run(experiment("last.ckpt") + sweep_of(3), {}, 1);
  CHECK(box.show("s1")["reason"] == "not_isolated");
  CHECK(contains(box.show("s1")["message"].text(), "loaded checkpoints/last.ckpt"));
  box.run(experiment("pretrained.ckpt") + sweep_of(2));
  box.run(experiment("last.ckpt") + "env.START = 'checkpoints/last.ckpt'\n" + sweep_of(2));
}

TEST_CASE("a sweep halts if its trials find an old model, and score that in place of training") {
  Sandbox box(one_slot);
  box.write("mnist_cnn.pt", "7");
  box.write("features.pt", "7");
  const auto experiment = [&](const char* score) {
    return script(box, fmt("import os\nopen('model_log.yaml', 'w')\nprint('val_loss=' + {})", score)) + loss_pattern +
           sweep_of(4);
  };
  box.run(experiment("open('mnist_cnn.pt').read()"), {}, 1);
  CHECK(box.show("s1")["reason"] == "not_isolated");
  CHECK(contains(box.show("s1")["message"].text(), "loaded mnist_cnn.pt"));
  box.json({"resume", "s1"});
  CHECK(box.json({"wait", "s1"}).size() == 4);
  box.run(experiment("open('mnist_cnn.pt').read() + str(os.getpid())"));
  box.run(experiment("open('features.pt').read()"));
  box.run(experiment("open('mnist_cnn.pt').read() + str(int(os.sys.argv[-1]) // 4)"));
}

TEST_CASE("a sweep halts if its launcher leaves the run's folder for the project's") {
  Sandbox box(one_slot);
  const std::string experiment = in_shell(box, fmt("cd \"$PROJECT\"; {} -c 'print(\"val_loss=1\")'", plain_python()));
  box.run(experiment + sweep_of(3), {}, 1);
  CHECK(contains(box.show("s1")["message"].text(), "Remove that `cd`"));
  box.run(experiment + "in_place = true\n" + sweep_of(2));
}

TEST_CASE("a shared file that is replaced atomically reaches the project") {
  Sandbox box(one_slot);
  box.run(in_shell(box, "echo 1 >new; mv new best.json; echo val_loss=1") + "shared = ['best.json']");
  CHECK(read_file(box.dir() / "best.json") == "1\n");
  box.run(script(box, R"(
import os
open("new", "w").write("2")
os.replace("new", "best.json")
assert open(os.environ["PROJECT"] + "/best.json").read() == "2"
)") + "shared = ['best.json']");
}

TEST_CASE("what is shared, every run writes in the project itself") {
  Sandbox box(one_slot);
  box.write("data/kept.json", "");
  const std::string experiment = script(box, R"(
import os, sys
os.makedirs("data/cache", exist_ok=True)
for name in ("data/cache/file.txt", "results.csv", "data/kept.json"):
    open(name, "a").write(sys.argv[2])
print("val_loss=1")
)") + loss_pattern;
  box.run(experiment + "shared = ['data/cache', 'data/cache/file.txt', 'results.csv', 'data/kept.json']\n" +
          sweep_of(3));
  for (const char* file : {"data/cache/file.txt", "results.csv", "data/kept.json"})
    CHECK(read_file(box.dir() / file) == "123");
  CHECK(files_under(work_of(box.show("3"))).empty());
  CHECK(contains(box.engine({"check", box.write("all.toml", experiment + "shared = ['.']")}).err, "in_place"));
}

TEST_CASE("a resumed script finds what it wrote, and not what it had deleted") {
  Sandbox box;
  box.write("checkpoints/epoch-99.pt", "left");
  box.write("notes.txt", "left");
  if (GENERATE(true, false)) write_many(box, "checkpoints");
  const std::string id = box.submit(script(box, R"(
import os, shutil, sys, time
if "--resume" in sys.argv:
    assert os.listdir("checkpoints") == ["epoch-1.pt"] and open("notes.txt").read() == "own"
    sys.exit(print("val_loss=1"))
shutil.rmtree("checkpoints")
os.mkdir("checkpoints")
open("checkpoints/epoch-1.pt", "w").close()
open("notes.txt", "w").write("own")
print("up")
time.sleep(600)
)") + loss_pattern + "resume_args = ['--resume']");
  once_it_prints(box, id, "up\n");
  box.json(GENERATE_COPY(Words{"stop", id}, Words{"stop", id, "--force"}));
  CHECK(files_under(work_of(box.show(id))) == "checkpoints/epoch-1.pt notes.txt");
  box.json({"resume", id});
  box.wait(id);
  CHECK(read_file(box.dir() / "checkpoints/epoch-99.pt") == "left");
}

TEST_CASE("no trial is handed a copy that an earlier one has changed") {
  Sandbox box(one_slot);
  box.write("lib/a.sh", "1");
  box.write("lib/deep/b.sh", "1");
  box.write("other/c.sh", "1");
  box.write("two.sh", "2");
  fs::last_write_time(box.dir() / "two.sh", fs::last_write_time(box.dir() / "other/c.sh"));
  const Json runs = box.json({"run", box.write("s.toml", in_shell(box, R"(
echo val_loss=$(cat lib/*.sh lib/deep/* other/*)
case $2 in 1) printf 2 >lib/a.sh ;; 2) rm lib/deep/b.sh ;; 3) printf 2 >other/new.sh ;; 4) sleep 0.02; cp -p two.sh other/c.sh ;; esac
)") + sweep_of(5))});
  CHECK(losses_of(runs) == Json(json::array{111.0, 111.0, 111.0, 111.0, 111.0}));
}

TEST_CASE("rm follows no link") {
  Sandbox box;
  box.write("data/x.csv", "1");
  box.run(in_shell(box, "ln -s \"$PROJECT/data\" mine; ln -s \"$PROJECT\" \"$ENGINE_RUN_DIR/all\"; echo val_loss=1"));
  box.json({"rm", "1"});
  CHECK(files_under(box.dir()) == "data/x.csv experiment1.toml train.sh");
}

}  // namespace
}  // namespace engine::test
