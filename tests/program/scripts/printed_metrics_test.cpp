// Reading the metrics of a program that knows nothing of the engine.
#include <catch2/generators/catch_generators.hpp>

#include "support/python.hpp"

namespace engine::test {
namespace {

constexpr const char* val_loss = R"(val_loss = 'val_loss=(\S+)')";
constexpr const char* both_losses = R"(loss = 'loss=(\S+)', val_loss = 'val_loss=(\S+)')";

/// A program that prints `text`. Ends inside [model].
std::string printing(const Sandbox& box, const std::string& text, const std::string& patterns) {
  return fmt("[model]\nplugin = 'command'\ncommand = ['cat', '{}']\nmetric_patterns = {{ {} }}\n",
             box.write("printed.txt", text), patterns);
}

/// Every value of one metric, each as epoch:value.
std::string curve(const Sandbox& box, const Json& run, const char* metric) {
  Words points;
  for (const Json& report : box.json({"metrics", run["id"].text()}).items()) {
    if (!report[metric].is_null()) points.push_back(fmt("{}:{}", report["epoch"].integer(), report[metric].number()));
  }
  return join(points, " ");
}

TEST_CASE("printed: the whole of a number is read, whatever part the pattern takes") {
  Sandbox box;
  const std::string group = GENERATE(R"((\S+))", "([0-9.]+)", R"((\d+\.\d+))", "(.*)", R"(.*?(\d\.\d))");
  const std::vector<std::pair<std::string, double>> numbers{
      {"1,250.5", 1250.5},
      {"12,000,000", 12e6},
      {"9.5e-05", 9.5e-05},
      {"1e-05", 1e-05},
      {"-0.25", -0.25},
      {"\u22122.5", -2.5},
      {"12.75", 12.75},
      {"tensor(0.9)", 0.9},
      {"tensor(0.3, device='cuda:0', grad_fn=<MeanBackward0>)", 0.3},
      {"tensor([2.])", 2},
      {"np.float64(0.9)", 0.9},
      {"tf.Tensor(0.4, shape=(), dtype=float32)", 0.4},
      {"Array(1e-07, dtype=float32)", 1e-07},
      {"\x1b[1;36m0.9\x1b[0m", 0.9},
      {"95.5%", 95.5},
      {"0.5, lr=3", 0.5},
      {"0.5,7", 0.5},
      {"0.125.", 0.125},
      {"0.5\r", 0.5}};
  std::string text;
  for (const auto& [written, value] : numbers) text += fmt("val_loss={}\n", written);
  box.run(printing(box, text, fmt("val_loss = 'val_loss={}'", group)));
  const Json read = box.json({"metrics", "1"});
  CAPTURE(group);
  REQUIRE(read.size() == numbers.size());
  for (size_t index = 0; index < numbers.size(); ++index) {
    CAPTURE(numbers[index].first);
    CHECK(read.at(index)["val_loss"] == numbers[index].second);
  }
}

TEST_CASE("printed: a pattern may spell out what surrounds its number") {
  const auto [pattern, line, value] = GENERATE(table<const char*, const char*, double>({
      {R"(tensor\((\S+)\))", "val_loss=tensor(0.9)", 0.9},
      {R"(^\d+,(\d+),)", "3,250,0.5", 250},
      {R"(^[^,]+,([^,]+))", "3,250.5,0.9", 250.5},
      {R"(Accuracy: (\d+)/10000)", "Accuracy: 9812/10000 (98%)", 9812},
      {R"((\S+)(?= nats))", "cost 2.5 nats", 2.5},
      {R"(loss: (\S+)k)", "loss: 1.5k", 1.5},
      {R"(loss=(\S+))", "val_loss=0.5", 0.5},
      {R"(a=(\S+)|b=(\S+))", "b=4", 4},
  }));
  Sandbox box;
  CHECK(box.run(printing(box, line, fmt("val_loss = '{}'", pattern)))["metrics"]["val_loss"] == value);
}

TEST_CASE("printed: a number that could mean several things fails the run by name, once the program has ended") {
  Sandbox box;
  const std::string number =
      GENERATE("1,250", "0,953", "1.2k", "1_000", "1.2.3", "[0.1, 0.2]", "tensor([0.1, 0.2])", "n/a");
  const Json run = box.run(fmt("[model]\nplugin = 'command'\nmetric_patterns = {{ {} }}\n"
                               "command = ['sh', '-c', 'echo \"val_loss={}\"; sleep 0.1; touch saved']",
                               val_loss, number),
                           {}, 1);
  CHECK(run["best"].is_null());
  CHECK(contains(run["message"].text(), "val_loss=" + number));
  CHECK(fs::exists(work_of(run) / "saved"));
}

TEST_CASE("printed: a NaN is seen by a pattern of digits") {
  Sandbox box;
  CHECK(box.run(printing(box, "val_loss=0.5\nval_loss=nan epoch 2\n", "val_loss = 'val_loss=([0-9.]+)'"), {},
                1)["reason"] == "nan");
}

TEST_CASE("printed: one loss that overflows does not end a training, and three in a row do") {
  Sandbox box;
  const std::string loss = R"(loss = 'loss=(\S+)')";
  CHECK(box.run(printing(box, "loss=0.6\nloss=inf\nloss=nan\nloss=0.4\n", loss))["best"]["epoch"] == 4);
  CHECK(box.run(printing(box, "loss=nan\nloss=nan\nloss=nan\nloss=0.4\n", loss), {}, 1)["epoch"] == 3);
}

TEST_CASE("printed: a name is matched whole") {
  Sandbox box;
  const std::string text =
      "best_loss=inf\nloss=3 best_val_loss=9\nval_loss=0.9 best_val_loss=0.1\nbest val_loss=0.1\n"
      "val/loss=7 aux-loss=8\nloss=2\nval_loss=0.8\n";
  for (const std::string before : {"", ".*"}) {
    const Json run = box.run(printing(box, text, fmt("loss = '{0}loss=(.*)', val_loss = '{0}val_loss=(.*)'", before)));
    CHECK(curve(box, run, "loss") == "1:3 2:2");
    CHECK(curve(box, run, "val_loss") == "1:0.9 2:0.8");
  }
  const Json spaced =
      box.run(printing(box, "loss: 3\nval loss: 4\n", R"(loss = 'loss: (\S+)', val_loss = 'val loss: (\S+)')"));
  CHECK(curve(box, spaced, "loss") == "1:3");
  CHECK(contains(box.run(printing(box, "best_val_loss=1\n", val_loss), {}, 1)["message"].text(),
                 "longer name 'best_val_loss'"));
}

TEST_CASE("printed: a metric far along a long line is found") {
  Sandbox box;
  std::string text;
  for (int line = 0; line < 200; ++line)
    text += std::string(100000, 'x') + (line % 100 == 0 ? " val_loss=0.5\n" : "\n");
  CHECK(box.run(printing(box, text, "val_loss = '.*val_loss=(.*)'"))["epoch"] == 2);
}

TEST_CASE("printed: no metric merges or hides another's reports") {
  Sandbox box;
  const std::string closing = fmt(R"({}, test_acc = 'test_acc=(\S+)')", val_loss);
  const std::string fit =
      GENERATE("", "[fit]\nepochs = 3\n", "[sweep]\nmonitor = 'test_acc'\nparameters.'fit.epochs' = [9]");
  const Json tested = box.run(printing(box, "val_loss=0.9\nval_loss=0.2\nval_loss=0.7\ntest_acc=0.8\n", closing) + fit);
  CHECK(curve(box, tested, "val_loss") == "1:0.9 2:0.2 3:0.7");
  CHECK(curve(box, tested, "test_acc") == "3:0.8");
  CHECK(box.json({"metrics", "1"}).size() == 3);
  CHECK(tested["epoch"] == 3);
  CHECK(tested["best"]["epoch"] == (tested["monitor"] == "test_acc" ? 3 : 2));
  CHECK(tested["metrics"] == R"({"val_loss":0.7,"test_acc":0.8})");
}

TEST_CASE("printed: a pattern that never matches is named, and hides nothing") {
  Sandbox box;
  const Json run = box.run(printing(box, "loss=0.9\nloss=0.2\n", R"(loss = 'loss=(\S+)', acc = 'acc=(\S+)')"));
  CHECK(curve(box, run, "loss") == "1:0.9 2:0.2");
  CHECK(contains(events_of(box.show("1"), "warning").at(0), "metric_patterns of acc"));
}

TEST_CASE("printed: a loss for each step is kept, and is not an epoch") {
  Sandbox box;
  const std::string text = GENERATE("loss=6\nloss=5\nval_loss=2\nloss=4\nloss=3\nval_loss=1\n",
                                    "loss=6\nloss=5\nEpoch 0 val_loss=2\nloss=4\nloss=3\nEpoch 1 val_loss=1\n",
                                    "Train Epoch: 1 [0/9] loss=6\nTrain Epoch: 1 [5/9] loss=5\nval_loss=2\n"
                                    "Train Epoch: 2 [0/9] loss=4\nTrain Epoch: 2 [5/9] loss=3\nval_loss=1\n");
  const Json run = box.run(printing(box, text, both_losses) + "[fit]\nepochs = 2\n");
  CHECK(run["epoch"] == 2);
  CHECK(curve(box, run, "loss") == "1:6 1:5 2:4 2:3");
  CHECK(curve(box, run, "val_loss") == "1:2 2:1");
}

TEST_CASE("printed: epochs are counted as the program numbers them") {
  Sandbox box;
  const std::string text = GENERATE(
      "epoch 1 loss=5\nepoch 2 loss=4\nepoch 2 val_loss=2\nepoch 3 loss=3\nepoch 4 loss=2 val_loss=1\nepoch 5 loss=1\n",
      "epoch: 200\nEpoch 1/5\nloss=5\nEpoch 2/5\nloss=4\nval_loss=2\nEpoch 3/5\nloss=3\nEpoch "
      "4/5\nloss=2\nval_loss=1\nEpoch 5/5\nloss=1\n");
  const Json sparse = box.run(printing(box, text, both_losses) + callback("early_stopping", "patience = 1"));
  CHECK(curve(box, sparse, "loss") == "1:5 2:4 3:3 4:2 5:1");
  CHECK(curve(box, sparse, "val_loss") == "2:2 4:1");
  CHECK(sparse["reason"] == "finished");
  CHECK(sparse["metrics"]["val_loss"] == 1);
  CHECK(events_of(box.show("1"), "warning").empty());

  const Json often = box.run(
      printing(box, "epoch 1 val_loss=3\nepoch 1 val_loss=1\nepoch 2 val_loss=2\nepoch 2 val_loss=4\n", val_loss) +
      "[fit]\nepochs = 2");
  CHECK(curve(box, often, "val_loss") == "1:3 1:1 2:2 2:4");
  CHECK(often["best"]["metrics"]["val_loss"] == 1);
}

TEST_CASE("printed: a program that is told its epochs is not cut short by a report before the first") {
  Sandbox box;
  box.write("t.sh", "for e in $(seq 0 $1); do echo val_loss=$((9 - e)); done; sleep 0.2; touch saved");
  const Json run =
      box.run(fmt("[model]\nplugin = 'command'\ncommand = ['sh', 't.sh', '{{fit.epochs}}']\nmetric_patterns = {{ {} "
                  "}}\n[fit]\nepochs = 2",
                  val_loss));
  CHECK(run["best"]["metrics"]["val_loss"] == 7);
  CHECK(fs::exists(work_of(run) / "saved"));
}

TEST_CASE("printed: fit.epochs does not end a program that is about to finish") {
  const auto [text, scores] = GENERATE(table<const char*, const char*>({
      {"Epoch 1 val_loss=3\nEpoch 2 val_loss=4\nBest model: val_loss=3\n", "1:3 2:4"},
      {"val_loss=3\nval_loss=2\nOn all the data: val_loss=1\n", "1:3 2:2 3:1"},
      {"Epoch 0 val_loss=9\nEpoch 1 val_loss=3\nEpoch 2 val_loss=2\n", "1:9 2:3 3:2"},
      {"Epoch 1 val_loss=4\nEpoch 2 val_loss=3\nEpoch 1 val_loss=2\nEpoch 2 val_loss=1\n", "1:4 2:3 3:2 4:1"},
      {"[1,  20] val_loss=4\n[1,  40] val_loss=3\n[1,  60] val_loss=2\n[2,  20] val_loss=1\n", "1:4 1:3 1:2 2:1"},
      {"Epoch 1 val_loss=0.3333\nNew best, saving (val_loss=0.333)\nsaved c/epoch=0-val_loss=0.33.ckpt\nEpoch 2 "
       "val_loss=0.2\n",
       "1:0.3333 2:0.2"},
  }));
  Sandbox box;
  box.write("printed.txt", text);
  const Json run =
      box.run(fmt("[model]\nplugin = 'command'\ncommand = ['sh', '-c', 'cat printed.txt; sleep 0.2; touch saved']\n"
                  "metric_patterns = {{ {} }}\n[fit]\nepochs = 2",
                  val_loss));
  CHECK(curve(box, run, "val_loss") == scores);
  CHECK(fs::exists(work_of(run) / "saved"));
}

TEST_CASE("printed: epochs without a metric count, and a program that overruns fit.epochs is ended and said to be") {
  Sandbox box;
  const Json run =
      box.run(script(box,
                     "import itertools, time\nfor e in itertools.count():\n  print(f'Epoch {e}')\n  time.sleep(0.01)\n"
                     "  if e % 5 == 4: print(f'val_loss={100 - e}')") +
              fmt("metric_patterns = {{ {} }}\n[fit]\nepochs = 10", val_loss));
  CHECK(curve(box, run, "val_loss") == "5:96 10:91");
  CHECK(contains(events_of(box.show("1"), "warning").at(0), "SIGTERM"));
}

TEST_CASE("printed: a validation at step 0 prunes nobody") {
  Sandbox box;
  box.write("t.sh", "echo step 0: val_loss=9.$((10 - $2)); for s in 1 2 3; do echo step $s: val_loss=$2; done");
  box.run(
      fmt("[model]\nplugin = 'command'\ncommand = ['sh', 't.sh']\nmetric_patterns = {{ {} }}\n"
          "[sweep]\npruner = 'asha'\nmax_parallel = 1\nparameters.'model.args.q' = [3, 2, 1, 4]",
          val_loss));
  CHECK(box.show("s1")["runs"].pluck("state") == R"(["completed","completed","completed","pruned"])");
}

TEST_CASE("printed: one tqdm bar over all the epochs") {
  Sandbox box;
  const Json run = box.run(script(box,
                                  "from tqdm import trange\nbar = trange(3, desc='Epochs', mininterval=0)\n"
                                  "for e in bar: bar.set_postfix(val_loss=[3, 1, 2][e])",
                                  frameworks_python(box)) +
                           fmt("metric_patterns = {{ {} }}", val_loss));
  CHECK(curve(box, run, "val_loss") == "1:3 2:1 3:2");
}

TEST_CASE("printed: a redraw is never an epoch") {
  Sandbox box;
  const std::string bar = GENERATE(
      R"(print(f"\repoch {e} step {s} val_loss={v}", end="\n" * (s == 9)))",
      R"(print(f"epoch {e} step {s} val_loss={v}", end="\r"))",
      R"(print("\b" * 40 + f"\r\x1b[1m{s + 1}/10\x1b[0m \u2501\u2501\u2501 1s - val_loss={v}", end="\n" * (s == 9)))",
      R"(print(f"{10 * s + 10:3}%|##   | {s + 1}/10 [00:01<00:01, 9it/s, val_loss={v}]"))");
  const Json run =
      box.run(script(box, "for e in range(1, 5):\n  for s in range(10):\n    v = 9 if s < 9 else 5 - e\n    " + bar) +
              fmt("metric_patterns = {{ {} }}\nenv.PYTHONUTF8 = 1\n[fit]\nepochs = 4\n", val_loss) +
              callback("early_stopping", "patience = 1"));
  CAPTURE(bar);
  CHECK(run["reason"] == "finished");
  CHECK(curve(box, run, "val_loss") == "1:4 2:3 3:2 4:1");
}

TEST_CASE("printed: real tqdm bars beside lines") {
  Sandbox box;
  const std::string options = GENERATE("", "leave=False", "desc=f'Epoch {e}'");
  const Json run = box.run(script(box,
                                  fmt(R"(
from tqdm import tqdm, trange
val = 0
for e in trange(1, 5):
    bar = tqdm(range(20), mininterval=0, {})
    for step in bar:
        bar.set_postfix(loss=100 + step, val_loss=val)
    val = 5 - e
    print(f"loss={{10 * val}} val_loss={{val}}")
)",
                                      options),
                                  frameworks_python(box)) +
                           fmt("metric_patterns = {{ {} }}\n[fit]\nepochs = 4\n", both_losses));
  CAPTURE(options);
  CHECK(curve(box, run, "val_loss") == "1:4 2:3 3:2 4:1");
  CHECK(curve(box, run, "loss") == "1:40 2:30 3:20 4:10");
}

TEST_CASE("printed: Lightning's bar neither ends a training nor repeats a score") {
  Sandbox box;
  const int every = GENERATE(1, 4);
  const Json run = box.run(script(box,
                                  fmt(R"(
import lightning, time, torch
from lightning.pytorch.callbacks import TQDMProgressBar
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)
    def training_step(self, batch, index):
        return self.layer(batch).pow(2).mean()
    def validation_step(self, batch, index):
        self.log("val_loss", 20.0 - self.current_epoch, prog_bar=True)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)
rows = torch.utils.data.DataLoader(torch.rand(40, 2), batch_size=4)
lightning.Trainer(max_epochs=8, check_val_every_n_epoch={}, logger=False, enable_checkpointing=False,
                  callbacks=[TQDMProgressBar()]).fit(Model(), rows, rows)
)",
                                      every),
                                  frameworks_python(box)) +
                           fmt("metric_patterns = {{ {} }}\n", val_loss) + callback("early_stopping", "patience = 1"));
  CHECK(run["reason"] == "finished");
  CHECK(curve(box, run, "val_loss") == (every == 1 ? "1:20 2:19 3:18 4:17 5:16 6:15 7:14 8:13" : "4:17 8:13"));
}

TEST_CASE("printed: Keras's bar gives each epoch once") {
  Sandbox box;
  const Json run = box.run(script(box, R"(
import keras, numpy
x = numpy.random.default_rng(0).normal(size=(2000, 4)).astype("float32")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("adam", "mse")
history = model.fit(x, x.sum(1), epochs=3, validation_split=0.2).history
open("history", "w").write(" ".join(f"{e}:{round(v, 4)}" for e, v in enumerate(history["val_loss"], 1)))
)",
                                  frameworks_python(box)) +
                           R"(metric_patterns = { loss = 'loss: (\S+)', val_loss = 'val_loss: (\S+)' })");
  CHECK(curve(box, run, "val_loss") == read_file(work_of(run) / "history"));
  CHECK(box.json({"metrics", "1"}).size() == 3);
}

}  // namespace
}  // namespace engine::test
