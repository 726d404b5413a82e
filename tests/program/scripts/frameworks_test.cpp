// The Python client with real Keras and real PyTorch.
#include "support/python.hpp"

namespace engine::test {
namespace {

Words example(const char* name, const std::string& python) {
  return {"run", source_directory() / "experiments" / "python" / name, "--set", "model.command.0=" + python};
}

// It dawdles in its second epoch while the file `slow` is there, and prints where it stood at its start and end.
constexpr const char* keras_fit = R"(
import os, time, zlib, keras, numpy
from engine_sdk.keras import EngineCallback

def show(word):
    variables = model.weights + model.optimizer.variables
    digest = zlib.crc32(b"".join(variable.numpy().tobytes() for variable in variables))
    print(f"{word} at {int(model.optimizer.iterations.numpy())} {digest}")

class Watcher(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs):
        self.epoch = epoch
        self.model
        show(f"epoch {epoch} begins")

    def on_train_batch_end(self, batch, logs):
        if self.epoch == 1 and os.path.exists("slow"):
            time.sleep(0.5)

x = numpy.random.default_rng(0).normal(size=(1000, 4)).astype("float32")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(8), keras.layers.Dropout(0.1), keras.layers.Dense(1)])
model.compile("adam", "mse")
model.fit(x, x.sum(1), batch_size=8, epochs=3, validation_split=0.2, verbose=0, callbacks=[Watcher(), EngineCallback()])
show("fit returned")
)";

TEST_CASE("frameworks: of three Keras fits on a device, one is stopped mid-epoch and the others finish") {
  Sandbox box;
  const std::string python = frameworks_python(box);
  const std::string experiment = script(box, keras_fit, python) + "[resources]\nmemory = '1GiB'\n";
  box.write("slow", "");
  const Words ids{box.submit(experiment), box.submit(experiment), box.submit(experiment)};
  for (const auto& id : ids) box.once_at_step(id, 101);

  const Json stopped = box.json({"stop", ids[1]}).at(0);
  CHECK(stopped["state"] == "stopped");
  CHECK(stopped["epoch"] == 1);
  CHECK(stopped["step"].integer() < 200);
  CHECK(box.json({"ls", "--state", "running"}).size() == 2);
  // fit() itself returned, having taken no step more than the engine counted.
  const std::string log = box.file_of(ids[1], "output.log");
  const size_t returned = log.find(fmt("fit returned at {} ", stopped["step"].integer()));
  REQUIRE(returned != std::string::npos);
  const size_t from = log.find(" at ", returned);
  const std::string state = log.substr(from, log.find('\n', from) - from);
  CHECK(SafetensorsReader(folder_of(stopped) / "weights.safetensors").arrays_under("sequential/dense").size() == 5);

  fs::remove(box.dir() / "slow");
  box.json({"resume", ids[1]});
  for (const auto& id : {ids[0], ids[2]}) CHECK(box.wait(id)["step"] == 300);
  const Json resumed = box.wait(ids[1]);
  CHECK(resumed["epoch"] == 3);
  CHECK(resumed["step"] == 300);
  CHECK(resumed["metrics"]["val_loss"].number() < box.json({"metrics", ids[1]}).at(0)["val_loss"].number());
  CHECK(contains(box.file_of(ids[1], "output.log"), "epoch 1 begins" + state));
}

TEST_CASE("frameworks: the Keras example learns, under the experiment's callbacks") {
  Sandbox box;
  Words words = example("keras.toml", frameworks_python(box));
  words.insert(words.end(), {"--set", "callbacks.early_stopping.min_delta=10"});
  const Json run = box.json(words).at(0);
  CHECK(run["reason"] == "early_stopping");
  CHECK(run["epoch"] == 4);
  CHECK(run["epochs"] == 20);
  CHECK(run["weights_epoch"] == 1);
  CHECK(run["metrics"]["val_accuracy"].number() > 0.95);
}

TEST_CASE("frameworks: the PyTorch example learns, and resumes to the same weights") {
  Sandbox box;
  Words words = example("torch.toml", frameworks_python(box));
  words.insert(words.end(), {"--set", "fit.epochs=3", "--set", "fit.batch_size=8", "--detach"});
  box.json(words);
  box.once_at_step("1", 10);
  CHECK(box.json({"pause", "1"}).at(0)["state"] == "paused");
  box.json({"resume", "1"});
  box.json(words);
  const Json resumed = box.wait("1");
  CHECK(resumed["attempts"] == 2);
  CHECK(resumed["best"]["metrics"]["val_accuracy"].number() > 0.95);
  CHECK(weights_of(resumed) == weights_of(box.wait("2")));
  CHECK(timeless(box.json({"metrics", "1"})) == timeless(box.json({"metrics", "2"})));
  CHECK(SafetensorsReader(folder_of(resumed) / "weights.safetensors").arrays_under("0.weight").front()->rank == 2);
}

TEST_CASE("frameworks: ASHA over an ordinary script crowns the trial that is best when each is run by hand") {
  Sandbox box;
  const std::string python = frameworks_python(box);
  box.environment["OMP_NUM_THREADS"] = "1";
  const std::string cache = variable(box.environment, "XDG_CACHE_HOME");
  const std::string data =
      (cache.empty() ? variable(box.environment, "HOME") + "/.cache" : cache) + "/engine/datasets/fashion-mnist";
  Words words = example("plain.toml", python);
  words.insert(words.end(),
               {"--set", "model.args.rows=6000", "--set", "model.args.data=" + data, "--set", "sweep.max_parallel=1"});
  const Json runs = box.json(words);

  std::map<double, std::string> rates_by_score;
  for (const Json& run : runs.items()) {
    const std::string rate = run["params"]["model.args.lr"].text();
    const fs::path file = source_directory() / "experiments" / "python" / "train_plain.py";
    const Outcome alone =
        Process({python, file, "--rows=6000", "--data=" + data, "--lr=" + rate}, box.environment, box.dir()).wait();
    for (const auto& line : split(trim(alone.out), '\n')) rates_by_score[std::stod(split(line, ' ').back())] = rate;
  }
  const Json best = box.json({"best", "s1"});
  CHECK(best["mean"] == rates_by_score.rbegin()->first);
  CHECK(best["params"]["model.args.lr"].text() == rates_by_score.rbegin()->second);
  CHECK(best["epochs"] == 10);
  CHECK(box.json({"metrics", best["runs"].at(0).text()}).pluck("epoch") == "[1,2,3,4,5,6,7,8,9,10]");
  CHECK(runs.at(5)["state"] == "pruned");
}

}  // namespace
}  // namespace engine::test
