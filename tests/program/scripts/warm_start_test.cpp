// A sweep's scripts are forks of a warm interpreter, and must not be able to tell.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "support/unedited.hpp"

namespace engine::test {
namespace {

constexpr const char* one_slot = "[[devices]]\nname = 'cpu'\nslots = 1\n";

/// A virtual environment whose `numpy` is that source.
class Installation : public Sandbox {
 public:
  explicit Installation(const std::string& numpy = "") : Sandbox(one_slot) {
    const fs::path venv = dir().parent_path() / "venv";
    REQUIRE(Process({"/usr/bin/env", plain_python(), "-m", "venv", "--without-pip", venv}, environment, dir())
                .wait()
                .status == 0);
    environment["PATH"] = (venv / "bin").string() + ":" + environment["PATH"];
    environment["PYTHONDONTWRITEBYTECODE"] = "1";
    environment["GATES"] = dir().parent_path();
    packages_ = fs::directory_iterator(venv / "lib")->path() / "site-packages";
    install("numpy", numpy);
  }

  void install(const std::string& name, const std::string& source) const { write(packages_ / (name + ".py"), source); }

  Json sweep(const std::string& source, Words options = {}, const Words& command = {"python", "train.py"},
             int status = 0) const {
    write("train.py", source + "\nprint('val_loss=1')\n");
    options.insert(options.begin(), {"run", "--json", "--sweep", "x=1,2,3"});
    options.emplace_back("--");
    options.insert(options.end(), command.begin(), command.end());
    const Outcome outcome = engine(options);
    if (outcome.status != status) FAIL(outcome.out << outcome.err);
    return outcome.json();
  }

  std::string log_of(const Json& run) const { return file_of(run["id"].text(), "output.log"); }

 private:
  fs::path packages_;
};

bool is_warm(const Json& run) { return run["program_start"].text().starts_with("warm"); }

std::string printed(const std::string& log) {
  std::string lines;
  for (const std::string& line : split(log, '\n')) lines += line.starts_with("[engine") ? "" : line + "\n";
  return lines;
}

TEST_CASE("warm: a fork has its own arguments, folder, environment, streams, signals and exit handlers") {
  const Installation box("print('numpy says hello')");
  box.write("helper.py", "");
  const std::string source = R"(import atexit, io, os, signal, stat, sys, threading, time
import numpy, helper
def own(text): return text.replace(os.environ["ENGINE_RUN_DIR"], "RUN").replace("--x " + sys.argv[-1], "")
print(own(str([__name__, __file__, sys.path, os.getcwd(), helper.__file__, sys.flags, sorted(globals())])))
print(own(" ".join(sys.argv)), own(" ".join(sys.orig_argv)), sys.argv[-1] == os.environ["X"], oct(os.umask(0)))
print(sorted(os.environ), os.environ["PWD"] == os.getcwd(), sorted(os.listdir("/proc/self/fd")))
print([signal.getsignal(one) for one in (2, 13, 15)], signal.pthread_sigmask(0, []), os.getpgrp() == os.getpid())
print(open(f"/proc/{os.getppid()}/comm").read(), sys.stdout.seekable(), stat.S_ISFIFO(os.fstat(2).st_mode), sys.stdin.read())
os.environ["TMPDIR"] = os.getcwd()
print(__import__("tempfile").gettempdir() == os.getcwd())
unclosed = open("result.txt", "w")
unclosed.write(sys.argv[-1])
atexit.register(print, "at exit")
threading.Thread(target=lambda: (time.sleep(0.2), print("thread"))).start()
class Last:
    def __del__(self): print("collected")
last = Last()
if sys.orig_argv[1] == "-m": numpy.pinned, numpy.file = Last, open("pinned.txt", "w+")
if sys.orig_argv[1] == "-m": numpy.file.write("kept"))";
  const Words command = GENERATE(Words{"python", "-u", "train.py"}, Words{"python", "-m", "train"});
  const Json runs = box.sweep(source, {"--set", "model.env.X={model.args.x}"}, command);
  CHECK(runs.at(0)["program_start"] == "afresh, as no run like it had just gone before");
  CHECK(runs.at(2)["program_start"] == "warm, with numpy loaded");
  CHECK(printed(box.log_of(runs.at(2))) == printed(box.log_of(runs.at(0))));
  CHECK(contains(box.log_of(runs.at(2)), "thread\nat exit\ncollected\n"));
  CHECK(read_file(fs::path(runs.at(2)["workdir"].text()) / "result.txt") == "3");
  if (command[1] == "-m") CHECK(read_file(fs::path(runs.at(2)["workdir"].text()) / "pinned.txt") == "kept");
  CHECK(contains(box.engine({"show", "3"}).out, "warm, with numpy loaded"));
}

TEST_CASE("warm: a fork fails as a fresh interpreter does") {
  const Installation box;
  const std::string ending =
      GENERATE("1 / 0", "raise SystemExit('no data')", "raise KeyboardInterrupt", "import os; os.abort()");
  const Json runs = box.sweep("import numpy\n" + ending, {}, {"python", "train.py"}, 1);
  REQUIRE(is_warm(runs.at(1)));
  const auto message = [](const Json& run) {
    std::string text = run["message"].text();
    const size_t at = text.find(run["dir"].text());
    return at == std::string::npos ? text : text.erase(at, run["dir"].text().size());
  };
  CHECK(message(runs.at(1)) == message(runs.at(0)));
}

TEST_CASE("warm: what a script sets before its imports is what the library sees") {
  const Installation box("import os\nbackend = os.environ.get('BACKEND')");
  box.write("settings.py",
            "import os\nROOT = os.path.dirname(__file__)\nif __name__ == '__main__': "
            "main()\nos.environ.setdefault('BACKEND', 'jax')\n");
  const auto [before, start] = GENERATE(table<std::string, std::string>(
      {{"os.environ['BACKEND'] = 'jax'", "warm"},
       {"import settings", "warm"},
       {"os.environ['BACKEND'] = 'JAX'.lower()", "afresh, as line 2 of train.py may change"},
       {"if True: import settings", "afresh, as line 2"}}));
  const Json last = box.sweep("import os\n" + before + "\nimport numpy\nassert numpy.backend == 'jax'").at(2);
  CHECK(last["program_start"].text().starts_with(start));
}

TEST_CASE("warm: where a fork could differ, the run starts afresh and says why") {
  const Installation box;
  Words options;
  std::string source = "import numpy\n";
  std::string why;
  SECTION("a thread") {
    box.install("numpy", "import threading, time\nthreading.Thread(target=time.sleep, args=[99], daemon=True).start()");
    why = "starts threads";
  }
  SECTION("the driver") {
    box.install("numpy", fmt("import ctypes\nctypes.CDLL('{}').cuInit(0)",
                             (build_directory() / "tests/fake_driver/libcuda.so.1").string()));
    why = "starts the CUDA driver";
  }
  SECTION("an open file") {
    box.install("numpy", "log = open(__file__)");
    why = "numpy.py open";
  }
  SECTION("a swept variable that a library reads as it loads") {
    box.install("numpy", "import os\nmode = os.getenv('MODE')");
    options = {"--set", "model.env.MODE={model.args.x}"};
    source += "import sys\nassert numpy.mode == sys.argv[-1]";
    why = "its MODE differs";
  }
  SECTION("a module of the project that a library looks for") {
    box.install("numpy", "try: import extras\nexcept ImportError: extras = None");
    box.write("extras.py", "");
    source += "assert numpy.extras";
    why = "a module of its own named extras";
  }
  SECTION("a relative folder that a library reads as it loads") {
    box.install("numpy", "import os\nhome = os.path.abspath(os.environ['NUMPY_HOME'])");
    options = {"--set", "model.env.NUMPY_HOME=here"};
    why = "NUMPY_HOME is a relative path";
  }
  SECTION("an unknown library first") {
    box.install("patches", "");
    source = "import patches\n" + source;
    why = "importing patches may change";
  }
  SECTION("a person's own sitecustomize") {
    box.write("sitecustomize.py", "");
    options = {"--set", "model.env.PYTHONPATH=."};
    why = "sitecustomize.py runs as Python starts";
  }
  SECTION("the key") {
    options = {"--set", "model.warm=false"};
    why = "model.warm is false";
  }
  const std::string start = box.sweep(source, options).at(2)["program_start"].text();
  CHECK(start.starts_with("afresh"));
  CHECK_THAT(start, Catch::Matchers::ContainsSubstring(why));
}

TEST_CASE("warm: the libraries before an unsafe one are still loaded, and the project's code never is") {
  const Installation box;
  box.install("scipy", "import threading, time\nthreading.Thread(target=time.sleep, args=[99], daemon=True).start()");
  box.write("model.py", "import os\nimport numpy, scipy\npid = os.getpid()");
  const Json runs =
      box.sweep("import os, model, threading\nassert model.pid == os.getpid() and threading.active_count() == 2");
  CHECK(runs.at(2)["program_start"].text().starts_with(
      "warm, with numpy loaded, and no more, as importing scipy starts"));
}

TEST_CASE("warm: an upgraded package is noticed") {
  const Installation box("version = 1");
  const std::string source = "import numpy\nprint('version', numpy.version)";
  REQUIRE(is_warm(box.sweep(source).at(2)));
  box.install("numpy", "version = 22");
  const Json runs = box.sweep(source, {"--sweep", "y=1,2"});
  CHECK(contains(runs.at(0)["program_start"].text(), "numpy.py has changed"));
  for (const Json& run : runs.items()) CHECK(contains(box.log_of(run), "version 22"));
  CHECK(is_warm(runs.at(5)));
}

TEST_CASE("warm: a fork is measured, adopted, stopped and cleared up as any script is") {
  const Installation box;
  box.sweep(R"(import os, subprocess, sys, time
import numpy
if sys.argv[-1] == "2":
    held = b"x" * (200 << 20)
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    print("pids", os.getpid(), child.pid, "end")
    time.sleep(600))",
            {"--detach"});
  box.wait("1");
  once_it_prints(box, "2", " end");
  REQUIRE(is_warm(box.show("2")));
  eventually("its memory is seen", [&] {
    return box.show("2")["memory"]["peak"].raw().is_number() && box.show("2")["memory"]["peak"].number() > (200 << 20);
  });
  const std::string log = box.file_of("2", "output.log");
  const Words pids = split(log.substr(log.find("pids ")), ' ');
  if (GENERATE(false, true)) ::kill(box.supervisor_pid(), SIGKILL);
  if (GENERATE(false, true)) {
    ::kill(static_cast<int>(box.show("2")["pid"].integer()), SIGKILL);
  } else {
    CHECK(box.json({"stop", "2"}).at(0)["attempts"] == 1);
  }
  eventually("its processes are gone",
             [&] { return !is_alive(std::stoi(pids.at(1))) && !is_alive(std::stoi(pids.at(2))); });
  box.wait("3");
}

TEST_CASE("warm: an unseeded script draws the same numbers when it resumes in the other way") {
  const Installation box("import random\nrandom.random()");
  box.sweep(R"(import os, random, time
import numpy, engine_sdk
print("result", random.random())
run = engine_sdk.current_run()
run.keep_state(save=lambda path: open(path, "w").close(), load=lambda path: None)
for epoch in run.epochs(1000000):
    time.sleep(0.01)
    run.report(val_loss=1))",
            {"--detach"});
  for (const char* id : {"1", "2"}) {
    box.once_at_step(id, 2);
    box.json({"pause", id});
  }
  box.json({"stop", "3"});
  REQUIRE(is_warm(box.show("2")));
  const auto resume = [&](const char* id) {
    box.json({"resume", id});
    eventually("it has drawn again", [&] { return count_in(box.file_of(id, "output.log"), "result ") == 2; });
    CHECK(results_in(box.file_of(id, "output.log")).size() == 1);
    return is_warm(box.json({"stop", id}).at(0));
  };
  CHECK(resume("1"));
  box.json({"shutdown"});
  box.install("numpy", "import random\nrandom.random()\nlog = open(__file__)");
  CHECK(!resume("2"));
}

TEST_CASE("warm: a script is known to resume by its first report, however soon that comes") {
  const Installation box;
  box.sweep(R"(import os, time
import numpy, engine_sdk
run = engine_sdk.current_run()
run.keep_state(save=lambda path: path.touch(), load=lambda path: None)
for epoch in run.epochs(2):
    while epoch == 2 and not os.path.exists(os.environ["GATES"] + "/" + os.environ["X"]):
        time.sleep(0.01)
    run.report(val_loss=1))",
            {"--detach"});
  for (const char* id : {"1", "2", "3"}) {
    CHECK(box.once(id, "epoch", "1")["can_resume"] == "true");
    box.write(box.dir().parent_path() / id, "");
  }
}

TEST_CASE("frameworks: warm and fresh trials end with the same weights") {
  const Project project(one_slot);
  const auto [command, weights] = GENERATE(table<std::string, std::string>(
      {{"train_lightning.py --epochs 1", "model.pt"},
       {"train_keras.py --epochs 1", "model.weights.h5"},
       {"train_transformers.py --num_train_epochs 1 --output_dir out", "out/model.safetensors"}}));
  const Json runs =
      project.run_command({"--set", "sweep.parameters={ 'model.env.TURN' = ['a', 'b'] }"}, "python " + command);
  CHECK(!is_warm(runs.at(0)));
  REQUIRE(is_warm(runs.at(1)));
  const auto hash = [&](size_t index) {
    return sha256(read_file(fs::path(runs.at(index)["workdir"].text()) / weights));
  };
  CHECK(hash(0) == hash(1));
}

TEST_CASE("frameworks: unseeded forks draw different numbers, and seeded ones what a fresh interpreter draws") {
  const Project project(one_slot);
  project.write("draw.py", R"(import hashlib, multiprocessing, os, random
import numpy.random, torch
if __name__ == "__main__":
    print("unseeded", random.random(), numpy.random.rand(), torch.rand(1).item(), "end")
    random.seed(0), numpy.random.seed(0), torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.Dropout())
    optimizer = torch.optim.Adam(model.parameters())
    for batch in torch.utils.data.DataLoader(torch.rand(512, 256), 128, True, num_workers=1):
        model(batch).sum().backward()
        optimizer.step()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(os.getcwd) == os.getcwd()
    weights = hashlib.sha256(model[0].weight.detach().numpy().tobytes()).hexdigest()
    print("result", weights, random.random(), numpy.random.rand(), torch.get_num_threads())
    print("val_loss=1")
)");
  const Json runs = project.run_command({"--sweep", "x=1,2,3", "--set", "resources.threads=2"}, "python draw.py");
  std::set<std::string> unseeded;
  std::set<std::string> seeded;
  for (const Json& run : runs.items()) {
    const std::string log = project.file_of(run["id"].text(), "output.log");
    const Words words = split(log.substr(log.find("unseeded ")), ' ');
    unseeded.insert(words.begin() + 1, words.begin() + 4);
    seeded.merge(results_in(log));
  }
  CHECK(runs.at(2)["program_start"] == "warm, with numpy, torch loaded");
  CHECK(unseeded.size() == 9);
  CHECK(seeded.size() == 1);
}

}  // namespace
}  // namespace engine::test
