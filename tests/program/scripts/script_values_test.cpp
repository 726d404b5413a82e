// A value reaches a script as it was written, or its sweep does not rank by it.
#include <catch2/generators/catch_generators.hpp>

#include "support/python.hpp"

namespace engine::test {
namespace {

constexpr const char* echo = "[model]\nplugin = 'command'\ncommand = ['echo']\n";
constexpr const char* pattern = "metric_patterns.val_loss = 'val_loss=(\\S+)'\n";

/// The first trial's, without the program.
std::string arguments(const Sandbox& box, const std::string& experiment, Words more = {}) {
  more.insert(more.begin(), {"check", box.write("a.toml", experiment)});
  Words words;
  for (const Json& word : box.json(more).at(0)["command"].items()) words.push_back(word.text());
  return join({words.begin() + 1, words.end()}, " ");
}

TEST_CASE("values: each arg_style writes numbers, booleans, lists and dotted names") {
  Sandbox box;
  const std::string args =
      echo +
      std::string("args = { optim.lr = 1e-5, 'a.b' = 'x y', on = true, off = false, sizes = [1, 2], '-n' = 3 }\n");
  const auto written = [&](const std::string& style) {
    const Json command = box.json({"check", box.write("a.toml", args + style)}).at(0)["command"];
    Words words;
    for (const Json& word : command.items()) words.push_back(word.text());
    return join(words, "|");
  };
  CHECK(written("") == "echo|--optim.lr|1e-05|--a.b|x y|--on|--sizes|1|2|-n|3");
  CHECK(written("arg_style = '--name=value'") ==
        "echo|--optim.lr=1e-05|--a.b=x y|--on=true|--off=false|--sizes=[1, 2]|-n=3");
  CHECK(written("arg_style = 'name=value'") == "echo|optim.lr=1e-05|a.b=x y|on=true|off=false|sizes=[1, 2]|-n=3");
}

TEST_CASE("values: a dotted argument is swept and set, however it is written") {
  Sandbox box;
  const std::string experiment =
      echo + std::string(GENERATE("args = { 'model.lr' = 0.5 }\n", "args.model.lr = 0.5\n", "")) + pattern;
  const std::string key = GENERATE("model.args.model.lr", "model.args.\"model.lr\"");
  CHECK(arguments(box, experiment + fmt("[sweep.parameters]\n'{}' = [0.1, 0.2]", key)) == "--model.lr 0.1");
  CHECK(arguments(box, experiment, {"--set", key + "=2", "--set", "model.command=['echo', '{model.args.model.lr}']"}) ==
        "2 --model.lr 2");
}

TEST_CASE("values: a group and a key inside it are both given, as Hydra takes them") {
  Sandbox box;
  CHECK(arguments(box, echo + std::string("arg_style = 'name=value'\nargs.model = 'resnet'"),
                  {"--set", "model.args.model.depth=50"}) == "model=resnet model.depth=50");
  const Json run = box.run(
      script(
          box,
          "import engine_sdk\nrun = engine_sdk.current_run()\nrun.report(depth=run.param('model.args.model.depth'))") +
      "args = { model = 'resnet', 'model.depth' = 18 }");
  CHECK(run["metrics"]["depth"] == 18);
}

TEST_CASE("values: --set keeps text as it was typed, and numbers as numbers") {
  Sandbox box;
  const std::string experiment = echo + std::string("args = { version = '1.9', flag = 'true', tag = 'a', rate = 0.5 }");
  CHECK(arguments(box, experiment,
                  {"--set", "model.args.version=1.10", "--set", "model.args.flag=false", "--set", "model.args.tag=1e5",
                   "--set", "model.args.rate=0.10", "--set", "model.args.python=3.10"}) ==
        "--version 1.10 --flag false --tag 1e5 --rate 0.1 --python 3.10");
  const Json run = box.run(experiment, {"--set", "model.args.version=1.10"});
  CHECK(contains(arguments(box, box.file_of(run["id"].text(), "experiment.toml")), "--version 1.10"));
}

TEST_CASE("values: --set of a key that the sweep varies is refused, with a way to fix the key") {
  Sandbox box;
  const std::string sweep = fmt("{}{}[sweep.parameters]\n'model.args.lr' = [0.1, 0.2]", echo, pattern);
  CHECK(contains(box.engine({"check", box.write("a.toml", sweep), "--set", "model.args.lr=0.5"}).err,
                 "sweep.parameters.model.args.lr=[0.5]"));
  CHECK(arguments(box, sweep, {"--set", "sweep.parameters.model.args.lr=[0.5]"}) == "--lr 0.5");
}

TEST_CASE("values: whole ends that may stand for real numbers are asked about") {
  Sandbox box;
  const auto sweep = [](const std::string& key, const char* range) {
    return fmt("{}{}args.decay = 0.5\n[sweep]\nmethod = 'sobol'\ntrials = 4\nparameters.'model.args.{}' = {{ {} }}",
               echo, pattern, key, range);
  };
  for (const auto& experiment : {sweep("dropout", "min = 0, max = 1"), sweep("a.dropout", "min = 0, max = 1"),
                                 sweep("decay", "min = 0, max = 5")}) {
    const Outcome outcome = box.engine({"check", box.write("a.toml", experiment)});
    CHECK(outcome.status == 2);
    CHECK(contains(outcome.err, "Write min = 0.0"));
  }
  CHECK(contains(arguments(box, sweep("dropout", "min = 0.0, max = 1.0")), "--dropout 0."));
  for (const char* range : {"min = 0, max = 1, step = 1", "min = 1, max = 4"})
    CHECK(split(arguments(box, sweep("layers", range)), ' ').back().size() == 1);
}

TEST_CASE("values: env is swept, and check prints the command that the first trial runs") {
  Sandbox box;
  box.environment["SIZE"] = "the submitter's";
  box.write("t.sh", "echo val_loss=$SIZE; echo \"got $RATE $*\"");
  const std::string file = box.write("a.toml", fmt(R"([model]
    plugin = "command"
    command = ["sh", "t.sh"]
    env = {{ RATE = "{{optimizer.learning_rate}}" }}
    {}[sweep]
    method = "tpe"
    seed = 5
    trials = 2
    parameters = {{ "model.env.SIZE" = [3, 4], "optimizer.learning_rate" = {{ min = 0.1, max = 1 }} }})",
                                                   pattern));
  const std::string printed = box.engine({"check", file}).out;
  const Json first = box.json({"run", file}).at(0);
  const Json params = first["params"];
  CHECK(first["metrics"]["val_loss"] == params["model.env.SIZE"].number());
  CHECK(contains(box.file_of("1", "output.log"), "got " + params["optimizer.learning_rate"].text()));
  CHECK(contains(printed, fmt("env RATE={} SIZE={} sh t.sh", params["optimizer.learning_rate"].text(),
                              params["model.env.SIZE"].text())));
  CHECK(contains(box.engine({"check", file, "--set", "model.env.CUDA_VISIBLE_DEVICES=0"}).err, "resources.device"));
}

TEST_CASE("values: a swept key that cannot reach a plain script is refused") {
  Sandbox box;
  const std::string experiment = script(box, "print('val_loss=1')") + pattern;
  for (const std::string key : {"optimizer.learning_rate", "fit.batch_size", "data.fold", "seed"}) {
    const std::string parameters = fmt("[sweep.parameters]\n'{}' = [1, 2]\n", key);
    for (const auto& sweep :
         {parameters, fmt("[[sweep.cases]]\nname = 'a'\n[[sweep.cases]]\nname = 'b'\n'{}' = 2", key)}) {
      const Outcome outcome = box.engine({"check", box.write("a.toml", experiment + sweep)});
      CHECK(outcome.status == 2);
      CHECK(contains(outcome.err, fmt("the script is never given {}", key)));
    }
    box.json({"check", box.write("a.toml", fmt("{}args.x = '{{{}}}'\n{}", experiment, key, parameters))});
  }
}

TEST_CASE("values: a script may take swept keys from params.json, or through a module") {
  Sandbox box;
  box.write("settings.py", "import engine_sdk\nrate = engine_sdk.current_run().param('optimizer.learning_rate')");
  const std::string source = GENERATE(
      "import json, os\nrate = json.load(open(os.environ['ENGINE_RUN_DIR'] + "
      "'/params.json'))['optimizer']['learning_rate']",
      "import engine_sdk\nrate = engine_sdk.current_run().params['optimizer']['learning_rate']",
      "from settings import rate");
  box.run(script(box, source + "\nprint(f'val_loss={rate}')") + pattern +
          "[sweep.parameters]\n'optimizer.learning_rate' = [2, 1]");
  CHECK(box.json({"best", "s1"})["mean"] == 1);
}

TEST_CASE("values: a sweep halts at the first trial that never reads a swept key") {
  Sandbox box;
  const std::string source =
      "import engine_sdk\nrun = engine_sdk.current_run()\nrun.report(val_loss=run.param('optimizer.lr', 1) / "
      "run.param('fit.batch_size'))";
  box.run(
      script(box, source) +
          "[sweep]\nmax_parallel = 1\nparameters = { 'fit.batch_size' = [1, 2], 'optimizer.learning_rate' = [1, 2] }",
      {}, 1);
  const Json sweep = box.show("s1");
  CHECK(sweep["runs"].size() == 1);
  CHECK(contains(sweep["message"].text(), "optimizer.learning_rate never reached the script"));
  CHECK(contains(box.engine({"best", "s1"}).err, "never reached"));
}

TEST_CASE("values: a key that only some choices need must be read by some trial") {
  Sandbox box;
  const std::string experiment = script(box, R"(
import engine_sdk
run = engine_sdk.current_run()
run.report(val_loss=run.param("optimizer.momentum") if run.param("optimizer.type") == "sgd" else 1)
)") + "[sweep]\nmax_parallel = 1\n[sweep.parameters]\n'optimizer.momentum' = [0.5, 0.9]\n";
  box.run(experiment + "'optimizer.type' = ['adam', 'sgd']");
  CHECK(box.json({"best", "s1"})["mean"] == 0.5);
  CHECK(box.json({"run", box.write("b.toml", experiment + "'optimizer.type' = ['adam', 'lion']")}, 1).size() == 4);
  CHECK(box.show("s2")["reason"] == "unused_parameter");
  CHECK(box.engine({"best", "s2"}).status == 1);
}

TEST_CASE("values: repeats halt if the seed does not reach a script that seeds itself") {
  Sandbox box;
  const auto repeated = [&](const char* seed) {
    return script(box, fmt("import random\nrandom.seed({})\nprint(f'val_loss={{random.random()}}')", seed)) + pattern +
           "[sweep]\nrepeats = 4\nmax_parallel = 1";
  };
  box.run(repeated("0"), {}, 1);
  CHECK(box.show("s1")["runs"].size() == 2);
  CHECK(contains(box.show("s1")["message"].text(), R"(args = { seed = "{seed}" })"));
  box.run(repeated(""));
  CHECK(box.json({"best", "s2"})["std"].number() > 0);
}

}  // namespace
}  // namespace engine::test
