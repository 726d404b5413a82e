#include "support/own_data.hpp"

namespace engine::test {
namespace {

TEST_CASE("arrays as NumPy saves them give the same rows") {
  DataBox box;
  box.python(R"(
import os, numpy as np
x, y = np.array([[1, -2, 3], [4, 5, 6]]), np.array([1, 0])
np.savez("plain.npz", x=x.astype("f4"), y=y)
np.savez_compressed("zipped.npz", X=np.asfortranarray(x.astype(">f8")), labels=y.astype("u2")[:, None])
np.savez("named.npz", x_train=x.astype("f2"), y_train=np.array(["개", "cat"]), x_test=x[:1], y_test=np.array(["cat"]))
os.mkdir("folder")
np.save("folder/x.npy", x.astype("i1"))
np.save("folder/y.npy", y.astype(bool))
np.savez("pair.npz", left=np.arange(30, dtype="u1").reshape(1, 5, 2, 3), right=np.ones((1, 2, 2)), ids=[9], t=[0.5])
)");
  for (const char* source :
       {"'plain.npz'", "'zipped.npz'", "'folder'", "'folder/x.npy'\ntarget = 'y.npy'", "'named.npz'"}) {
    INFO(source);
    auto arrays = box.arrays(fmt("source = {}", source));
    CHECK(arrays["train.input"] == "1 -2 3 4 5 6");
    CHECK(arrays["train.target"] == "1 0");
  }
  CHECK(box.shapes("source = 'named.npz'")["test.input"] == "[1,3]");

  box.json({"predict", "1", "--data", "folder/x.npy", "--out", "out.npy"});
  CHECK(box.python("import numpy\nprint(numpy.load('out.npy').tolist())") == "[[1.0, -2.0, 3.0], [4.0, 5.0, 6.0]]\n");

  const std::string pair = "source = 'pair.npz'\ntarget = 't'\ndrop = ['ids']";
  CHECK(box.shapes(pair).text().starts_with(R"({"train.left":[1,3,5,2],"train.right":[1,1,2,2],"train.target":[1],)"));
  CHECK(box.arrays(pair)["train.left"].starts_with("0 3 6 9 12 15 18 21 24 27 1 4"));
}

TEST_CASE("arrays that are cut short, lie or cannot be learnt from are refused by name") {
  DataBox box;
  box.python(R"(
import numpy as np, zipfile
from pathlib import Path
x = np.ones((4, 2), "f4")
np.save("a.npy", x)
np.savez("a.npz", x=x)
npy, npz = Path("a.npy").read_bytes(), Path("a.npz").read_bytes()
Path("short.npy").write_bytes(npy[:-1])
Path("lies.npy").write_bytes(npy.replace(b"(4, 2", b"(3, 2"))
Path("short.npz").write_bytes(npz[:-30])
Path("flipped.npz").write_bytes(npz.replace(b"\x80\x3f", b"\x80\x3e", 1))
Path("text.npz").write_text("x,y")
with zipfile.ZipFile("lzma.npz", "w", zipfile.ZIP_LZMA) as archive:
    archive.writestr("x.npy", npy)
np.savez_compressed("packed.npz", x=x)
packed = Path("packed.npz").read_bytes()
for name, field, change in [("locked", 8, 1), ("checksum", 16, 1), ("larger", 24, 0x20), ("smaller", 24, 0x40)]:
    damaged = bytearray(packed)
    damaged[packed.index(b"PK\1\2") + field] ^= change
    Path(name + ".npz").write_bytes(damaged)
np.save("objects.npy", np.array([{}, {}]))
np.save("holes.npy", np.array([[1.0], [np.nan]]))
np.savez("uneven.npz", x=x, y=[0, 1])
)");
  const std::map<std::string, std::string> refusals{
      {"short.npy", "cut short"},         {"lies.npy", "more than the 24 bytes"},
      {"short.npz", "cut short"},         {"flipped.npz", "damaged"},
      {"objects.npy", "Python objects"},  {"holes.npy", "nan in row 1"},
      {"uneven.npz", "has 4 rows, but"},  {"text.npz", "not an .npz file"},
      {"lzma.npz", "NumPy does not use"}, {"locked.npz", "encrypted"},
      {"checksum.npz", "damaged"},        {"larger.npz", "damaged"},
      {"smaller.npz", "damaged"}};
  for (const auto& [file, problem] : refusals) {
    const std::string message = box.refusal(fmt("source = '{}'", file));
    INFO(message);
    CHECK(contains(message, file));
    CHECK(contains(message, problem));
  }
}

TEST_CASE("synthetic data has the shapes that are asked for, and follows its seed") {
  DataBox box;
  const std::string source =
      "source = 'synthetic'\nsynthetic = { rows = 3, classes = 2, shape = { a = [1, 2, 2], b = [5] }";
  CHECK(box.shapes(source + " }").text().starts_with(R"({"train.a":[3,1,2,2],"train.b":[3,5],"train.target":[3],)"));
  auto first = box.arrays(source + " }");
  CHECK(first["train.target"] == "0 1 0");
  fs::remove_all(box.dir() / "cache");
  CHECK(box.arrays(source + " }") == first);
  CHECK(box.arrays(source + ", seed = 1 }")["train.a"] != first["train.a"]);
  CHECK(contains(box.refusal("source = 'synthetic'"), "needs its shape"));
}

TEST_CASE("a model on libtorch takes several inputs by name, or says that it cannot", "[torch]") {
  DataBox box;
  const std::string data = "[data]\nsource = 'synthetic'\nsynthetic = { rows = 8, shape = { a = [2], b = [3] } }\n";
  const std::string model = "[model]\nplugin = 'sequential'\nlayers = [{ type = 'dense', units = 10 }]\n";
  CHECK(contains(box.error_of({"check", box.write("a.toml", model + data)}), R"(inputs = ["a", "b"])"));
  SafetensorsReader weights(folder_of(box.run(model + "inputs = ['a', 'b']\n" + data)) / "weights.safetensors");
  CHECK(weights.arrays_under("0.weight").front()->shape[1] == 5);
  box.write("a.toml", "[model]\nplugin = 'adversarial_autoencoder'\n" + data);
  CHECK(contains(box.error_of({"check", "a.toml"}), "takes one input"));
}

}  // namespace
}  // namespace engine::test
