#include "support/own_data.hpp"

namespace engine::test {
namespace {

/// Ends inside [fit].
std::string small_cnn(int classes) {
  return fmt(R"([model]
plugin = 'sequential'
layers = [
  {{ type = 'conv2d', filters = 4, kernel_size = 3, name = 'conv' }},
  {{ type = 'batch_normalization', epsilon = 1e-5, name = 'norm' }},
  {{ type = 'relu' }}, {{ type = 'max_pooling2d' }}, {{ type = 'flatten' }},
  {{ type = 'dense', units = {0}, name = 'head' }},
]
[data]
source = 'synthetic'
synthetic = {{ shape = [3, 8, 8], rows = 64, classes = {0}, dtype = 'float32' }}
[fit]
epochs = 3
)",
             classes);
}

std::string tensor_in(const fs::path& file, const char* name) {
  SafetensorsReader reader(file);
  const engine_array* array = reader.arrays_under(name).front();
  REQUIRE(array != nullptr);
  return {static_cast<const char*>(array->data), array->bytes};
}

// The safetensors package is not among the tests' dependencies, and its format is this simple.
constexpr const char* with_pytorch = R"(
import json, numpy, torch
from collections import OrderedDict
from pathlib import Path
from torch import nn

TYPES = {"F32": torch.float32, "F64": torch.float64, "I64": torch.int64}

def load_file(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = {name: entry for name, entry in json.loads(data[8:start]).items() if name != "__metadata__"}
    part = lambda begin, end: bytearray(data[start + begin : start + end])
    return {n: torch.frombuffer(part(*e["data_offsets"]), dtype=TYPES[e["dtype"]]).view(e["shape"]) for n, e in header.items()}

def save_file(tensors, path):
    header, data = {}, b""
    for name, tensor in tensors.items():
        dtype = next(word for word, kind in TYPES.items() if kind == tensor.dtype)
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [len(data), len(data) + tensor.nbytes]}
        data += tensor.numpy().tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)

torch.manual_seed(0)
x = torch.rand(5, 3, 8, 8)
numpy.save("x.npy", x.numpy())
net = nn.Sequential(OrderedDict(
    conv=nn.Conv2d(3, 4, 3), norm=nn.BatchNorm2d(4), relu=nn.ReLU(), pool=nn.MaxPool2d(2), flat=nn.Flatten(), head=nn.Linear(36, 10)))
net(x)
net.eval()
)";

TEST_CASE("frameworks: a network gives the same outputs here and in PyTorch, whichever trained it", "[torch]") {
  DataBox box;
  box.python(with_pytorch + std::string("save_file(net.double().state_dict(), 'theirs.safetensors')"));
  box.write("theirs.toml", small_cnn(10) + "[init]\nweights = 'theirs.safetensors'");
  box.json({"predict", "theirs.toml", "--data", "x.npy", "--out", "theirs.npy"});
  const Json ours = box.run(small_cnn(10));
  fs::copy(folder_of(ours) / "weights.safetensors", box.dir());
  box.json({"predict", ours["id"].text(), "--weights", "last", "--data", "x.npy", "--out", "ours.npy"});
  box.python(with_pytorch + std::string(R"(
torch.testing.assert_close(torch.from_numpy(numpy.load("theirs.npy")), net(x))
net.load_state_dict(load_file("weights.safetensors"))
torch.testing.assert_close(torch.from_numpy(numpy.load("ours.npy")), net(x))
)"));
}

TEST_CASE("frameworks: the manual's script brings weights from Keras", "[torch]") {
  DataBox box;
  fs::copy(source_directory() / "docs" / "examples" / "from_keras.py", box.dir());
  box.python(with_pytorch + std::string(R"(
import keras, runpy, sys, types
from keras import layers
model = keras.Sequential([
    keras.Input((8, 8, 3)), layers.Conv2D(4, 3, name="conv"), layers.BatchNormalization(epsilon=1e-5, name="norm"),
    layers.ReLU(), layers.MaxPooling2D(), layers.Flatten(), layers.Dense(10, name="head")])
model.set_weights([numpy.random.default_rng(0).uniform(0.1, 1, weight.shape) for weight in model.get_weights()])
model.save("net.keras")
numpy.save("x.npy", x.permute(0, 2, 3, 1).numpy())
numpy.save("theirs.npy", model.predict(numpy.load("x.npy"), verbose=0))
save_arrays = lambda arrays, path: save_file({name: torch.from_numpy(array) for name, array in arrays.items()}, path)
sys.modules["safetensors.numpy"] = types.SimpleNamespace(save_file=save_arrays)
sys.argv = ["", "net.keras", "net.safetensors"]
runpy.run_path("from_keras.py", run_name="__main__")
)"));
  box.write("a.toml", small_cnn(10) + "[init]\nweights = 'net.safetensors'");
  box.json({"predict", "a.toml", "--data", "x.npy", "--out", "ours.npy"});
  box.python(
      "from numpy import load, testing\ntesting.assert_allclose(load('ours.npy'), load('theirs.npy'), rtol=1e-5)");
}

TEST_CASE("a new head is trained on frozen layers, which do not change", "[torch]") {
  DataBox box;
  const fs::path before = folder_of(box.run(small_cnn(10))) / "best.safetensors";
  const std::string tuning = small_cnn(5) + "[init]\nweights = 'run:1:best'\n";
  const std::string mismatch = box.run(tuning, {}, 1)["message"].text();
  CHECK(contains(mismatch, "head.weight: [5, 36] in the model, and [10, 36] in the file"));
  CHECK(contains(mismatch, "head.bias: [5] in the model, and [10] in the file"));

  const std::string frozen = tuning + "skip = ['head.*']\nfreeze = ['conv*', 'norm']\n";
  const Json tuned = box.run(frozen);
  const fs::path after = folder_of(tuned) / "weights.safetensors";
  for (const char* name : {"conv.weight", "conv.bias", "norm.weight", "norm.running_mean", "norm.num_batches_tracked"})
    CHECK(tensor_in(after, name) == tensor_in(before, name));
  const Json epochs = box.json({"metrics", tuned["id"].text()});
  CHECK(epochs.at(2)["loss"].number() < epochs.at(0)["loss"].number());

  const std::string id = box.run(frozen + callback("stop_at_step", "step = 3"), {}, 3)["id"].text();
  CHECK(contains(box.run(tuning + "skip = ['haed']", {}, 1)["message"].text(), "'haed' matches none"));
  CHECK(contains(box.run(tuning + "freeze = ['*']", {}, 1)["message"].text(), "no weights to train"));
  box.json({"rm", "1"});
  box.json({"resume", id});
  CHECK(weights_of(box.wait(id)) == weights_of(tuned));
}

TEST_CASE("weights that cannot be found or read are refused before a run starts") {
  DataBox box;
  const std::string model = replay("loss = [1.0]", 1);
  const fs::path weights = folder_of(box.run(model)) / "weights.safetensors";
  const auto refusal = [&](const std::string& from) {
    return box.error_of({"check", box.write("a.toml", fmt("{}[init]\nweights = '{}'", model, from))});
  };
  CHECK(contains(refusal("run:9:best"), "init.weights: there is no run or sweep '9'"));
  CHECK(contains(refusal("run:1:worst"), "run:RUN:best"));
  const std::string bytes = read_file(weights);
  CHECK(contains(refusal(box.write("short.safetensors", bytes.substr(0, bytes.size() - 1))),
                 "short.safetensors is damaged"));
  CHECK(contains(refusal(box.write("net.pt", "PK\3\4 and so on")), "torch.save"));
}

TEST_CASE("a run that starts from another's weights keeps its scaling of a table") {
  DataBox box;
  box.write("old.csv", "x,y\n1,a\n3,b\n");
  box.write("new.csv", "x,y\n10,c\n20,d\n");
  box.arrays("source = 'old.csv'\ntarget = 'y'");
  CHECK(box.arrays("source = 'new.csv'\ntarget = 'y'\n[init]\nweights = 'run:1:last'")["train.input"] == "8 18");
}

}  // namespace
}  // namespace engine::test
