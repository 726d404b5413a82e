#include "support/scripts.hpp"

namespace engine::test {
namespace {

constexpr const char* training = R"(
import argparse, random
from net import WIDTH
parser = argparse.ArgumentParser()
parser.add_argument("--n", type=int, default=1)
random.seed(parser.parse_args().n)
print(f"val_loss={WIDTH * random.random()}")
)";

TEST_CASE("a run is rerun to the same result after its source has changed, and diff shows the change") {
  Sandbox box;
  box.write("net.py", "WIDTH = 100\n");
  const std::string experiment = script(box, training) + loss_pattern;
  const Json first = box.run(experiment);
  box.json({"shutdown"});
  box.write("net.py", "WIDTH = 200\n");
  box.write("extra.py", "print('\x1b[2J')\n");
  box.run(experiment, {"--set", "model.args.n=2"});
  fs::remove(box.dir() / "train.py");

  CHECK(box.json({"rerun", "1"}).at(0)["metrics"] == first["metrics"]);
  CHECK(box.show("3")["provenance"]["rerun_of"] == "1");
  const Json same = box.json({"diff", "1", "3"});
  for (const char* part : {"settings", "code", "packages", "results"}) CHECK(same[part].size() == 0);
  const double halved = box.json({"rerun", "1", "--set", "model.args.n=2"}).at(0)["metrics"]["val_loss"].number();
  CHECK(2 * halved == box.show("2")["metrics"]["val_loss"].number());

  const Json other = box.json({"diff", "1", "2"});
  CHECK(other["settings"] == R"({"script.n":[1,2],"model.args.n":[null,2]})");
  CHECK(other["code"].pluck("change") == R"(["added","changed"])");
  CHECK(other["results"]["best val_loss"].at(0) == first["metrics"]["val_loss"]);
  const std::string text = box.engine({"diff", "1", "2"}).out;
  CHECK(contains(text, "--- a/net.py\n+++ b/net.py\n@@ -1 +1 @@\n-WIDTH = 100\n+WIDTH = 200\n"));
  CHECK(!contains(text, "\x1b"));

  // It keeps the code that it needs.
  box.json({"rm", "1"});
  CHECK(box.json({"rerun", "3"}).at(0)["metrics"] == first["metrics"]);
}

TEST_CASE("a sweep, or one of its trials, is rerun on its frozen code") {
  Sandbox box;
  box.write("net.py", "WIDTH = 100\n");
  const Json first = box.json({"run", box.write("a.toml", script(box, training) + loss_pattern + sweep_of(3))});
  box.write("net.py", "WIDTH = 0\n");
  CHECK(losses_of(box.json({"rerun", "s1"})) == losses_of(first));
  CHECK(box.json({"rerun", "2"}).at(0)["metrics"] == first.at(1)["metrics"]);
  CHECK(box.json({"rerun", "s1", "--set", "sweep.parameters.model.args.n=[7]"}).size() == 1);
}

TEST_CASE("a rerun repeats each engine set at its step, with the same weights in the end", "[torch]") {
  Sandbox box;
  const std::string id = box.submit(network(mlp_layers(8), "steps_per_epoch = 20\nepochs = 100000"));
  box.once_at_step(id, 5);
  box.json({"set", id, "optimizer.learning_rate=0.05"});
  box.json({"pause", id});
  box.json({"resume", id, "--set", fmt("fit.epochs={}", box.show(id)["epoch"].integer() + 2)});
  const Json first = box.wait(id);
  CHECK(weights_of(box.json({"rerun", id}).at(0)) == weights_of(first));
}

TEST_CASE("a run that was mended counts as completed for its new code, and resumes with its source gone") {
  Sandbox box;
  const std::string file = box.write("a.toml", script(box, "1 / 0") + loss_pattern);
  box.json({"run", file}, 1);
  fs::remove(box.dir() / "train.py");
  box.json({"resume", "1", "--set", "resources.priority=3"});
  CHECK(contains(box.wait("1", 1)["message"].text(), "ZeroDivisionError"));
  box.write("train.py", "print('val_loss=1')");
  box.json({"resume", "1", "--refreeze"});
  box.wait("1");
  CHECK(box.json({"run", file, "--skip-completed"}).size() == 0);
  box.write("train.py", "1 / 0");
  CHECK(box.json({"run", file, "--skip-completed"}, 1).size() == 1);
}

TEST_CASE("a rerun says when it cannot be the same") {
  Sandbox box;
  box.run(in_shell(box, "echo val_loss=1") + "in_place = true");
  CHECK(contains(box.engine({"rerun", "1"}).err, "ran in place, so its code was not kept"));
  box.write("t.csv", "x,y\n1,0\n2,1\n3,0\n4,1\n");
  box.run("[model]\nplugin = 'echo'\n[data]\nsource = 't.csv'\ntarget = 'y'");
  CHECK(!contains(box.engine({"rerun", "2"}).err, "has changed"));
  box.write("t.csv", "x,y\n1,0\n2,1\n3,0\n5,1\n");
  CHECK(contains(box.engine({"rerun", "2"}).err, "t.csv has changed since 2 was submitted"));
}

}  // namespace
}  // namespace engine::test
