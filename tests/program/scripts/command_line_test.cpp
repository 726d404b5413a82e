// `engine run -- COMMAND`, and the ways in which values get to a script.
#include <catch2/generators/catch_generators.hpp>

#include "support/scripts.hpp"

namespace engine::test {
namespace {

Outcome run_script(const Sandbox& box, Words options, const Words& arguments = {}) {
  options.insert(options.begin(), {"run", "--json"});
  options.insert(options.end(), {"--", plain_python(), "train.py"});
  options.insert(options.end(), arguments.begin(), arguments.end());
  return box.engine(options);
}

std::string with_options(const std::string& options, const std::string& rest = "vars(parser.parse_args())") {
  return fmt("import argparse, os\nparser = argparse.ArgumentParser()\n{}\n{}\nprint('val_loss=1')\n", options, rest);
}

constexpr const char* quadratic = R"(import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=1)
parser.add_argument("--width", type=int, default=1)
parser.add_argument("--json", action="store_true")
args = parser.parse_args()
for epoch in (1, 2):
    print(f"Epoch {epoch} | val loss: 9 | Val Error: {(args.lr - 0.01) ** 2 + 1 / args.width / epoch}")
)";

TEST_CASE("a command is a run that is named for its script, and its experiment.toml runs it again") {
  const Sandbox box;
  box.write("train.py", quadratic);
  const Outcome ran = box.engine({"run", "--", plain_python(), "train.py", "--json", "--width", "2"});
  CHECK(contains(ran.out, "completed"));
  const Json run = box.show("1");
  CHECK(run["name"] == "train");
  CHECK(run["metrics"] == R"({"val_loss":9.0})");
  CHECK(run["settings"] == R"({"lr":1,"width":2,"json":true})");
  CHECK(box.json({"export", "--settings"}).at(0)["settings.script.width"] == 2);
  CHECK(box.json({"run", folder_of(run) / "experiment.toml", "--name", "again"}).at(0)["metrics"] == run["metrics"]);
  CHECK(box.show("again")["epoch"] == 2);
}

TEST_CASE("lists that are swept make a grid, and a range a search") {
  const Sandbox box;
  box.write("train.py", quadratic);
  CHECK(run_script(box, {"--sweep", "lr=.01,1e-1", "--sweep", "width=1,4", "--monitor", "val_error"}).json().size() ==
        4);
  const Json best = box.json({"best", "s1"});
  CHECK(best["params"] == R"({"model.args.lr":0.01,"model.args.width":4})");
  CHECK(best["mean"] == 0.125);

  const Json runs = run_script(box, {"--sweep", "lr=1e-4:1e-1:log", "--sweep", "width=1:8", "--trials", "5",
                                     "--monitor", "val_error", "--mode", "max"})
                        .json();
  CHECK(runs.size() == 5);
  CHECK(runs.at(0)["mode"] == "max");
  CHECK(runs.at(0)["params"]["model.args.width"].raw().is_int64());
  CHECK(box.show("s2")["settings"]["method"] == "auto");
}

TEST_CASE("a command that is mistyped is refused with its remedy") {
  const Sandbox box;
  box.write("train.py", quadratic);
  const std::vector<std::pair<Words, std::string>> mistakes{
      {{"--sweep", "lr"}, "expected NAME=A,B,C"},
      {{"--sweep", "lr=0.1:1"}, "--trials 30"},
      {{"--sweep", "lr=0.1:1:ln", "--trials", "2"}, "MIN:MAX:log"},
      {{"--sweep", "lr=1:0.1", "--trials", "2"}, "--sweep lr=1:0.1: sweep.parameters.model.args.lr: min must be less"},
      {{"--sweep", "lr=1,,2"}, "empty"},
      {{"--trials", "3"}, "is for a sweep"},
      {{"other.toml"}, "all of the command after --"},
      {{"--set", "resources.gpus=2"}, "asks for a GPU"},
      {{"--set", "resources.gpus=1", "--device", "cpu"}, "gpus = 0 is for none"}};
  for (const auto& [options, remedy] : mistakes) {
    const Outcome outcome = run_script(box, options);
    CAPTURE(outcome.err);
    CHECK(outcome.status == 2);
    CHECK(contains(outcome.err, remedy));
  }
  CHECK(contains(box.engine({"run"}).err, "or a command after --"));
  CHECK(box.json({"ls"}).size() == 0);
}

TEST_CASE("a swept value that does not arrive halts the sweep by name") {
  struct Case {
    std::string source;
    const char* values;
    const char* why;
  };
  const auto [source, values, why] = GENERATE(
      Case{with_options("parser.add_argument('--x', action='store_true', default=True)"), "x=false,true",
           "default for --x is True"},
      Case{with_options("parser.add_argument('--no-x', dest='x', action='store_false')"), "x=false,true",
           "Vary no-x instead"},
      Case{with_options("parser.add_argument('--x', type=bool)"), "x=False,True", "type=bool"},
      Case{with_options("parser.add_argument('--y')", "args, _ = parser.parse_known_args()"), "x=1,2", "no option --x"},
      Case{with_options("parser.add_argument('--x', type=float, default=0.5)", "args = parser.parse_args([])"), "x=1,2",
           "the script has 0.5"},
      Case{with_options("parser.add_argument('--x', type=float)", "args = parser.parse_args()\nprint(args)"), "x=1,2",
           "nothing reads args.x"});
  CAPTURE(source);
  const Sandbox box(one_slot);
  box.write("train.py", source);
  CHECK(run_script(box, {"--sweep", values, "--set", "sweep.max_parallel=1"}).status == 1);
  const Json sweep = box.show("s1");
  CHECK(sweep["reason"] == "unused_parameter");
  CHECK(contains(sweep["message"].text(), "model.args.x did not reach the script"));
  CHECK(contains(sweep["message"].text(), why));
  CHECK(sweep["runs"].size() == 1);
}

TEST_CASE("a swept value that arrives in an unusual way halts nothing") {
  const auto [source, values] = GENERATE(
      std::pair(with_options("parser.add_argument('--no-x', dest='x', action='store_false')"), "no-x=false,true"),
      std::pair(with_options("parser.add_argument('--x', action='store_true')"), "x=false,true"),
      std::pair(with_options("parser.add_argument('--xs', type=lambda text: 10 ** float(text))"), "x=-1,2"),
      std::pair(with_options("parser.add_argument('--x', type=int, nargs='+')"), "x=[1,2],[3]"),
      std::pair(with_options("", "_, rest = parser.parse_known_args()\nvalues = dict(zip(rest[::2], rest[1::2]))"),
                "x=1,2"),
      std::pair(with_options(
                    "", "_, rest = parser.parse_known_args()\nparser.add_argument('--x')\nparser.parse_args(rest).x"),
                "x=a,b"),
      std::pair(with_options("parser.add_argument('--x')", "args = parser.parse_args()\nif False: print(args.x)"),
                "x=1,2"),
      std::pair(with_options("parser.add_argument('--x')", "args = parser.parse_args()\neval('args.' + chr(120))"),
                "x=1,2"),
      std::pair(with_options("parser.add_argument('--x')", "dict(parser.parse_args()._get_kwargs())"), "x=1,2"),
      std::pair(with_options("parser.add_argument('--x')", "import pickle\npickle.dumps(parser.parse_args())"),
                "x=1,2"));
  CAPTURE(source);
  const Sandbox box;
  box.write("train.py", source);
  CHECK(run_script(box, {"--sweep", values}).json().pluck("state") == R"(["completed","completed"])");
}

TEST_CASE("secrets among a script's settings are not stored") {
  Sandbox box;
  box.environment["HUB_TOKEN"] = "hf_0123456789";
  box.write("train.py", with_options(R"(parser.add_argument('--login', default=os.environ['HUB_TOKEN'])
parser.add_argument('--api-key', default='abc')
parser.add_argument('--store', default='postgres://me:pass@host/db')
parser.add_argument('--eos_token', default='</s>'))"));
  run_script(box, {});
  CHECK(box.show("1")["settings"] ==
        R"j({"login":"(hidden)","api_key":"(hidden)","store":"postgres://(hidden)@host/db","eos_token":"</s>"})j");
}

TEST_CASE("each run's copy of config_file gets its values, and all else stays as it was typed") {
  struct Case {
    const char* file;
    const char* before;
    const char* after;
  };
  const auto [file, before, after] = GENERATE(
      Case{"config.yaml",
           "# r\u00e9glages\nversion: '1.0'\noptim:\n  lr: &rate 0.1  # base\n  betas:\n  - 0.9\n  - 0.99\nlast: "
           "*rate\nname: |\n  old\nseed: 1\n",
           "# r\u00e9glages\nversion: '1.0'\noptim:\n  lr: &rate 1.0e-05  # base\n  betas: [0.5, 0.25]\nlast: "
           "*rate\nname: \"run 1\"\nseed: 7\n"},
      Case{"Config.YML", "\xEF\xBB\xBFoptim: {lr: 1, betas: []}\r\nname:\r\nseed: 1\r\n",
           "\xEF\xBB\xBFoptim: {lr: 1.0e-05, betas: [0.5, 0.25]}\r\nname: \"run 1\"\r\nseed: 7\r\n"},
      Case{"config.json", "{\n\t\"optim\": {\"lr\":0.1, \"betas\": [1, 2]},\n\t\"name\": null, \"seed\": 1\n}",
           "{\n\t\"optim\": {\"lr\": 1.0e-05, \"betas\": [0.5, 0.25]},\n\t\"name\": \"run 1\", \"seed\": 7\n}"},
      Case{"config.toml", "name = '\u00e9' # who\nseed = 1\n[optim]\nlr = 0.1\nbetas = [\n  1,\n]\n",
           "name = \"run 1\" # who\nseed = 7\n[optim]\nlr = 1.0e-05\nbetas = [0.5, 0.25]\n"});
  CAPTURE(file);
  Sandbox box;
  box.write(file, before);
  const Json run = box.run(
      fmt("seed = 7\n[model]\nplugin = 'command'\ncommand = ['cp', '{0}', 'seen']\nconfig_file = '{0}'\n", file) +
      "config = { 'optim.lr' = 1e-5, optim.betas = [0.5, 0.25], name = 'run {run.id}', seed = '{seed}' }\n");
  CHECK(read_file(work_of(run) / "seen") == after);
  CHECK(read_file(box.dir() / file) == before);
}

TEST_CASE(
    "config values are swept; a key that the file lacks is refused, and a file that is not read halts the sweep") {
  Sandbox box(one_slot);
  box.write("config.yaml", "optim:\n  lr: 0.1\n");
  const auto sweep = [&](const std::string& command, const std::string& key) {
    return box.write("sweep.toml",
                     in_shell(box, command) +
                         fmt("config_file = 'config.yaml'\n[sweep.parameters]\n'model.config.{}' = [3, 2]\n", key));
  };
  CHECK(losses_of(box.json({"run", sweep("sed -n 's/ *lr: /val_loss=/p' config.yaml", "optim.lr")})) == "[3.0,2.0]");
  CHECK(contains(box.engine({"run", sweep("true", "optim.rate")}).err,
                 "has no key optim.rate. Correct it, or add it to that file. Beside it are: optim.lr."));
  CHECK(contains(box.engine({"run", sweep("true", "optim.lr"), "--set", "model.in_place=true"}).err,
                 "in place it has none"));
  box.json({"run", sweep(R"(cat "$PROJECT/config.yaml"; echo val_loss=1)", "optim.lr")}, 1);
  CHECK(contains(box.show("s2")["message"].text(), "model.config.optim.lr did not reach the script"));
  box.write("config.yaml", "optim: [\n");
  CHECK(contains(box.engine({"run", sweep("true", "optim.lr")}).err, "config.yaml cannot be read: line 2"));
}

TEST_CASE("runs that go at once have different ports") {
  Sandbox box;
  const std::string experiment =
      in_shell(box, R"(echo "val_loss=$2 $MASTER_PORT."; until [ -e "$PROJECT/go" ]; do sleep 0.02; done)") +
      "args = { port = '{run.port}' }\n[resources]\nmemory = '100MiB'\n";
  const Words ids{box.submit(experiment), box.submit(experiment)};
  for (const std::string& id : ids) once_it_prints(box, id, "val_loss=");
  box.write("go", "");
  const auto port = [&](const std::string& id) {
    return static_cast<int>(box.wait(id)["metrics"]["val_loss"].number());
  };
  CHECK(port(ids[0]) != port(ids[1]));
  CHECK(contains(box.file_of(ids[0], "output.log"), fmt("={0} {0}.", port(ids[0]))));
}

TEST_CASE("a failure's message is the exception that ended the script") {
  const Sandbox box;
  const auto message_of = [&](const std::string& source) {
    box.write("train.py", source);
    return split(run_script(box, {}).json().at(0)["message"].text(), '\n').front();
  };
  const std::string noise = "import atexit\natexit.register(print, 'goodbye\\n' * 30)\n";
  CHECK(message_of(noise + "try:\n    {}['a']\nexcept KeyError:\n    raise ValueError('no rows')\n") ==
        "command: ValueError: no rows");
  CHECK(message_of("import subprocess, sys\nsubprocess.run([sys.executable, '-c', '1 / 0'], check=True)\n") ==
        "command: ZeroDivisionError: division by zero");
  // One that it got over.
  CHECK(message_of("import traceback\ntry:\n    1 / 0\nexcept Exception:\n    traceback.print_exc()\nprint('on\\n' * "
                   "500)\nexit(3)\n")
            .starts_with("command: the program exited with status 3."));
}

}  // namespace
}  // namespace engine::test
