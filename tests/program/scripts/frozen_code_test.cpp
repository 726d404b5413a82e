#include <catch2/generators/catch_generators.hpp>

#include "support/scripts.hpp"

namespace engine::test {
namespace {

TEST_CASE(
    "twenty queued trials run the script, the module and the config that were submitted, and keep their own models") {
  Sandbox box(one_slot);
  box.write("net/layers.py", "WIDTH = 100\n");
  box.write("configs/base.yaml", "1000\n");
  block_the_queue(box);
  const std::string sweep = box.submit(script(box, R"(
import sys
from net.layers import WIDTH
score = WIDTH + int(open("configs/base.yaml").read()) + int(sys.argv[2])
open("model.pt", "w").write(str(score))
print(f"val_loss={score}")
)") + loss_pattern + sweep_of(20));
  box.write("train.py", "print('val_loss=0')");
  box.write("configs/base.yaml", "0\n");
  box.write("sys.py", "raise SystemExit('a module that was added later')");
  if (GENERATE(true, false)) {
    box.write("net/layers.py", "WIDTH = 0\n");
  } else {
    fs::remove_all(box.dir() / "net");
    fs::remove(box.dir() / "train.py");
  }
  box.write("go", "");

  const Json runs = box.json({"wait", sweep});
  REQUIRE(runs.size() == 20);
  for (const Json& run : runs.items()) {
    const int64_t score = 1100 + run["params"]["model.args.n"].integer();
    CHECK(run["metrics"]["val_loss"] == static_cast<double>(score));
    CHECK(files_under(work_of(run)) == "model.pt");
    CHECK(read_file(work_of(run) / "model.pt") == std::to_string(score));
  }
  CHECK(!fs::exists(box.dir() / "model.pt"));
  CHECK(box.show("2")["provenance"]["code"] == box.show("21")["provenance"]["code"]);
  eventually("only the archive and the client are left",
             [&] { return std::ranges::distance(fs::directory_iterator(box.dir() / "runs/.code")) == 2; });
  box.json({"rm", "1", sweep});
  CHECK(fs::is_empty(box.dir() / "runs"));
}

TEST_CASE("the project's code is frozen however a script reaches it") {
  Sandbox box(one_slot);
  fs::create_directory(box.dir() / ".git");
  box.write(".gitignore", "src\n");
  const auto write_code = [&](int value) {
    box.write("src/mine/__init__.py", "");
    box.write("src/mine/value.py", fmt("VALUE = {}\n", value));
    box.write("tools/helper", fmt("#!/bin/sh\necho val_loss={}\n", value));
    fs::permissions(box.dir() / "tools/helper", fs::perms::owner_all);
  };
  write_code(1);
  const std::string source = (box.dir() / "src").string();
  const fs::path site = box.home().parent_path() / "site-packages";
  std::string prologue;
  std::string command = fmt("['{}', 'train.py']", plain_python());
  SECTION("by PYTHONPATH") { box.environment["PYTHONPATH"] = source; }
  SECTION("by a path that it adds") { prologue = fmt("import sys; sys.path.append('{}')\n", source); }
  SECTION("by an editable install's finder") {
    box.environment["PYTHONPATH"] = site;
    box.write(site / "sitecustomize.py", fmt(R"(
import sys, importlib.util
class Finder:
    def find_spec(self, name, path, target=None):
        return importlib.util.spec_from_file_location(name, "{}/mine/__init__.py") if name == "mine" else None
sys.meta_path.append(Finder())
)",
                                             source));
  }
  SECTION("by a link of the project's own") { fs::create_directory_symlink(source + "/mine", box.dir() / "mine"); }
  SECTION("by its absolute path") { command = fmt("['sh', '{}/tools/helper']", box.dir().string()); }
  SECTION("by its absolute path in a launcher") {
    box.write("src/main.py", "import mine.value\nprint(f'val_loss={mine.value.VALUE}')");
    command = fmt("['sh', '{}']", box.write("run.sh", fmt("{} \"$PROJECT/src/main.py\"", plain_python())));
  }
  SECTION("after a launcher has replaced PYTHONPATH") {
    prologue = fmt("import sys, engine_sdk; sys.path.append('{}')\n", source);
    command = fmt("['sh', '{}']", box.write("run.sh", fmt("export PYTHONPATH=.\n{} train.py", plain_python())));
  }
  SECTION("after it has changed to the project's folder") {
    prologue =
        "import os, sys; os.chdir(os.environ['PROJECT']); assert '1' in open('src/mine/value.py').read(); "
        "sys.path.append('src')\n";
  }
  SECTION("on the PATH") {
    box.environment["PATH"] += ":" + (box.dir() / "tools").string();
    command = "['helper']";
  }
  box.write("train.py", prologue + "from mine.value import VALUE\nprint(f'val_loss={VALUE}')\n");
  box.write("experiments/a.toml",
            fmt("[model]\nplugin = 'command'\ncwd = '..'\ncommand = {}\n{}", command, loss_pattern));
  block_the_queue(box);
  box.json({"run", "--detach", "experiments/a.toml"});
  write_code(2);
  box.write("go", "");
  CHECK(box.wait("2")["metrics"]["val_loss"] == 1);
  CHECK(files_under(work_of(box.show("2"))).empty());
}

TEST_CASE("a script outside the experiment's folder is frozen with its modules") {
  Sandbox box(one_slot);
  box.write("src/train.py", "import net\nprint(f'val_loss={net.VALUE}')\n");
  box.write("src/net.py", "VALUE = 1\n");
  box.write("experiments/a.toml",
            fmt("[model]\nplugin = 'command'\ncommand = ['{}', '../src/train.py']\n{}", plain_python(), loss_pattern));
  block_the_queue(box);
  box.json({"run", "--detach", "experiments/a.toml"});
  box.write("src/net.py", "VALUE = 2\n");
  box.write("go", "");
  CHECK(box.wait("2")["metrics"]["val_loss"] == 1);
}

TEST_CASE("secrets, environments and data are read through links, and are in no archive") {
  Sandbox box;
  const Words files{".env", "credentials.json", "venv/lib/module.py", "data/rows.csv", "labels/0.txt"};
  for (const std::string& file : files) box.write(file, "mark" + std::string("-of-one\n"));
  box.write("venv/pyvenv.cfg", "");
  write_many(box, "labels");
  const Json run = box.run(in_shell(box, fmt("echo val_loss=$(cat {} | wc -l)", join(files, " "))),
                           {"--set", "model.command=['sh', 'train.sh', 'credentials.json']"});
  CHECK(run["metrics"]["val_loss"] == 5);
  const fs::path archive = box.show("1")["provenance"]["code"]["archive"].text();
  CHECK(contains(read_file(archive), "wc -l"));
  CHECK(!contains(read_file(archive), "mark-of-one"));
  CHECK(fs::status(archive).permissions() == static_cast<fs::perms>(0600));
  CHECK(fs::status(archive.parent_path()).permissions() == fs::perms::owner_all);
}

TEST_CASE("in a home folder, only what the script seems to use is frozen") {
  Sandbox box;
  box.environment["HOME"] = box.dir();
  fs::create_directory(box.dir() / ".git");
  box.write("helpers/__init__.py", "VALUE = 1\n");
  box.write("work/plot.py", "");
  box.write("configs/base.yaml", "");
  for (int index = 0; index < 600; ++index) open_file(box.dir() / "work" / fmt("{}.py", index), O_WRONLY | O_CREAT);
  box.write("thesis/plot.py", "");
  box.run(
      script(box,
             "import helpers\nprint(f'val_loss={helpers.VALUE}')  # synthesis, 'configs/base.yaml', 'work/rows.x'") +
      loss_pattern);
  const std::string archive = read_file(box.show("1")["provenance"]["code"]["archive"].text());
  CHECK(contains(archive, "helpers/__init__.py"));
  CHECK(contains(archive, "configs/PK"));
  CHECK(!contains(archive, "plot.py"));
}

TEST_CASE(
    "skipping what has completed goes by the code and the data that is named, and not by other experiments or "
    "outputs") {
  Sandbox box;
  box.write("net.py", "VALUE = 1\n");
  box.write("rows.csv", "1\n");
  box.write("a.toml",
            script(box, "import net\nprint(f'val_loss={net.VALUE}')") + loss_pattern + "args.data = 'rows.csv'");
  const auto runs_again = [&] { return box.json({"run", "a.toml", "--skip-completed"}).size() == 1; };
  CHECK(runs_again());
  box.write("b.toml", replay("", 1));
  box.write("plots/curve.png", "");
  box.write("README.md", "");
  CHECK(!runs_again());
  box.write("net.py", "VALUE = 2\n");
  CHECK(runs_again());
  box.write("rows.csv", "2\n");
  CHECK(runs_again());
  box.write("net.py", "VALUE = 2  # of data/x.csv and ../around");
  for (const char* file : {"data/x.csv", "../around/y.csv"}) box.write(file, "1");
  for (const char* file : {"data/x.csv", "../around/y.csv"}) {
    CHECK(runs_again());
    CHECK(!runs_again());
    box.write(file, "2");
  }
  CHECK(runs_again());
}

TEST_CASE("a resume has the old code unless it refreezes, and then says so") {
  Sandbox box;
  box.write("net.py", "def score(n): return 1 / (n - 2)\n");
  box.run(script(box, "import net, sys\nprint(f'val_loss={net.score(int(sys.argv[2]))}')") + loss_pattern + sweep_of(3),
          {}, 1);
  const Json old_code = box.show("2")["provenance"]["code"];
  box.write("net.py", "def score(n): return 10 * n\n");
  box.json({"resume", "2"});
  CHECK(contains(box.wait("2", 1)["message"].text(), "ZeroDivisionError"));

  const std::string target = GENERATE("2", "s1");
  box.json({"resume", target, "--refreeze"});
  box.json({"wait", "s1"});
  CHECK(contains(box.show("s1")["message"].text(), "Earlier trials (2, up to run 3)") == (target == "s1"));
  CHECK(box.wait("2")["metrics"]["val_loss"] == 20);
  const Json run = box.show("2");
  CHECK(run["provenance"]["code"]["hash"] != old_code["hash"]);
  CHECK(contains(events_of(run, "refrozen").at(0), old_code["hash"].text().substr(0, 12)));
  CHECK(box.show("1")["provenance"]["code"] == old_code);

  box.json({"stop", box.submit(endless())});
  CHECK(contains(box.engine({"resume", "4", "--refreeze"}).err, "no frozen code"));
}

TEST_CASE("frozen code that has been deleted fails its run with the remedy") {
  Sandbox box(one_slot);
  block_the_queue(box);
  const std::string id = box.submit(in_shell(box, "echo val_loss=1"));
  fs::remove_all(box.dir() / "runs/.code");
  box.write("go", "");
  CHECK(contains(box.wait(id, 1)["message"].text(), "--refreeze"));
  box.json({"resume", id, "--refreeze"});
  box.wait(id);
}

TEST_CASE("rm in one home leaves the frozen code of another home's runs") {
  Sandbox box;
  Sandbox other(one_slot);
  block_the_queue(other);
  box.run(in_shell(box, "echo val_loss=1"));
  other.json({"run", "--detach", box.dir() / "experiment1.toml", "--set", "runs_dir=" + (box.dir() / "runs").string()});
  box.json({"rm", "1"});
  other.write("go", "");
  CHECK(other.wait("2")["state"] == "completed");
}

TEST_CASE("git leaves runs and their frozen code alone") {
  Sandbox box;
  const auto git = [&](Words words) {
    words.insert(words.begin(), {"/usr/bin/env", "git"});
    return Process(words, box.environment, box.dir()).wait().out;
  };
  git({"init"});
  box.write("runs/mine.toml", "");
  box.run(in_shell(box, "touch model.pt; echo val_loss=1"));
  CHECK(git({"ls-files", "--others", "--exclude-standard"}) == "experiment1.toml\nruns/mine.toml\ntrain.sh\n");
}

TEST_CASE("provenance has the interpreter and its packages") {
  Sandbox box;
  box.write("site/My_Package-1.2.3.dist-info/METADATA", "");
  box.environment["PYTHONPATH"] = box.dir() / "site";
  box.run(script(box, "import sys\nprint(sys.version.split()[0])"));
  const Json python = box.show("1")["provenance"]["python"];
  CHECK(contains(box.file_of("1", "output.log"), python["version"].text() + "\n"));
  CHECK(fs::exists(python["executable"].text()));
  CHECK(python["packages"]["my-package"] == "1.2.3");
}

TEST_CASE("a run in place has the files as they then are, and its provenance says which") {
  Sandbox box(one_slot);
  block_the_queue(box);
  const std::string id = box.submit(in_shell(box, "echo val_loss=1") + "in_place = true");
  const Json submitted = box.show(id)["provenance"];
  box.write("train.sh", "touch model.pt; echo val_loss=2");
  box.write("go", "");
  CHECK(box.wait(id)["metrics"]["val_loss"] == 2);
  const Json run = box.show(id);
  CHECK(work_of(run) == box.dir());
  CHECK(fs::exists(box.dir() / "model.pt"));
  CHECK(run["provenance"]["code"]["hash"] != submitted["code"]["hash"]);
  CHECK(run["provenance"]["inputs"][(box.dir() / "train.sh").c_str()].text() ==
        sha256(read_file(box.dir() / "train.sh")));
  CHECK(events_of(run, "warning").size() == 1);
}

TEST_CASE("a sweep keeps the engine's data as it was submitted") {
  Sandbox box(one_slot);
  box.environment["XDG_CACHE_HOME"] = box.home().parent_path() / "cache";
  box.write("rows.csv", "x,y\n1,0\n2,1\n3,0\n4,1\n");
  const std::string experiment =
      "model.plugin = 'echo'\ndata = { source = 'rows.csv', target = 'y' }\nfit.epochs = 1\n";
  box.run(experiment);
  block_the_queue(box);
  const std::string sweep = box.submit(experiment + "[sweep]\nmax_parallel = 1\nparameters.seed = [1, 2, 3]");
  box.write("rows.csv", "x,y\n7,0\n8,1\n");
  // This replaces what the cache has for the file.
  box.json({"check", "experiment1.toml"});

  SECTION("whatever becomes of the file") {
    if (GENERATE(true, false)) fs::remove(box.dir() / "rows.csv");
    box.write("go", "");
    const Json runs = box.json({"wait", sweep});
    CHECK(runs.pluck("state") == R"(["completed","completed","completed"])");
    CHECK(box.show("5")["provenance"]["inputs"] == box.show("1")["provenance"]["inputs"]);
    CHECK(box.file_of("5", "data-recipe.json") == box.file_of("1", "data-recipe.json"));
  }
  SECTION("or halts, if the cache has lost it") {
    fs::remove_all(box.environment["XDG_CACHE_HOME"]);
    box.write("go", "");
    box.json({"wait", sweep}, 1);
    CHECK(box.show(sweep)["reason"] == "input_changed");
    CHECK(contains(box.show(sweep)["message"].text(), "rows.csv has changed"));
  }
}

}  // namespace
}  // namespace engine::test
