// Which run a name stands for, and which weights a run starts from.
#include <catch2/generators/catch_generators.hpp>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

Outcome engine_in(const Sandbox& box, const std::string& folder, Words words) {
  words.insert(words.begin(), build_directory() / "bin" / "engine");
  return Process(words, box.environment, box.dir() / folder).wait();
}

std::string starting_from(const std::string& weights) {
  return replay("loss = [1]", 1) + fmt("[init]\nweights = '{}'\n", weights);
}

/// The weight of `replay` with which a run began.
int64_t first_epoch(const Sandbox& box, const std::string& id) {
  return epoch_in(box.show(id)["experiment"]["init"]["weights"].text());
}

TEST_CASE("a name means this project's run, and another project's is only offered") {
  Sandbox box;
  if (GENERATE(true, false)) {
    for (const char* project : {"a", "b"}) box.write(fmt("{}/.git/HEAD", project), "");
  }
  const std::string kind = GENERATE("", "[sweep]\nrepeats = 1");
  for (const char* project : {"a", "b"}) box.write(fmt("{}/experiments/train.toml", project), endless() + kind);
  const std::string theirs = kind.empty() ? "1" : "s1";
  engine_in(box, "a", {"run", "experiments/train.toml", "--detach"});
  box.once_at_step("1");
  for (const char* verb : {"stop", "pause", "rm", "show", "logs", "export", "wait"}) {
    const Outcome outcome = engine_in(box, "b", {verb, "train"});
    CAPTURE(verb, outcome.err);
    CHECK(outcome.status == 1);
    CHECK(contains(outcome.err, fmt("by its id: {} in {}", theirs, (box.dir() / "a").string())));
  }
  engine_in(box, "b", {"run", "experiments/train.toml", "--detach"});
  box.once_at_step("2");
  CHECK(engine_in(box, "b/experiments", {"stop", "train"}).status == 0);
  CHECK(box.json({"ls"}).pluck("state") == R"(["running","stopped"])");
  CHECK(engine_in(box, "b", {"stop", theirs}).status == 0);
}

TEST_CASE("run:NAME takes the weights of the file's own project") {
  Sandbox box;
  for (const auto& [project, epochs] : {std::pair{"a", 2}, {"b", 3}, {"c", 0}}) {
    box.write(fmt("{}/.git/HEAD", project), "");
    box.write(fmt("{}/stages/tune.toml", project), starting_from("run:pretrain:last"));
    if (epochs > 0) box.json({"run", box.write(fmt("{}/pretrain.toml", project), replay("", epochs))});
  }
  box.json({"run", "a/stages/tune.toml"});
  CHECK(first_epoch(box, "3") == 2);
  const Outcome outcome = box.engine({"run", "c/stages/tune.toml"});
  CHECK(outcome.status == 2);
  CHECK(contains(outcome.err, "Name another project's by its id: 1 in "));
}

TEST_CASE("runs keep the weights that they were submitted with, though their run trains on or is removed") {
  Sandbox box;
  const Json base = box.run(replay("val_loss = [3, 2, 1]", 2));
  const std::string weights = GENERATE(true, false) ? "run:1:best" : (folder_of(base) / "best.safetensors").string();
  box.json({"devices", "disable", "cpu"});
  box.submit(starting_from(weights));
  box.json({"pause", "2"});
  box.json({"devices", "enable", "cpu"});
  box.run(starting_from(weights) + "[sweep]\ntrials = 1\nparameters.seed = [1, 2]");
  box.json({"resume", "1", "--set", "fit.epochs=3"});
  CHECK(epoch_in(folder_of(box.wait("1")) / "best.safetensors") == 3);
  box.json({"rm", "1", "3"});
  box.json({"resume", "2"});
  box.json({"resume", "s1", "--set", "sweep.trials=2"});
  box.json({"wait", "2", "s1"});
  for (const char* id : {"2", "4"}) CHECK(first_epoch(box, id) == 2);

  // They go with the last run that names them.
  box.json({"run", folder_of(box.show("2")) / "experiment.toml"});
  box.json({"rm", "2", "s1"});
  CHECK(first_epoch(box, "5") == 2);
  box.json({"rm", "5"});
  CHECK(fs::is_empty(box.dir() / "runs"));
}

TEST_CASE("an evaluation on other data leaves a run's test metrics as they are", "[torch]") {
  Sandbox box;
  const auto table = [&](const char* name, int offset) {
    std::string text = "x,y\n";
    for (int row = 0; row < 40; ++row) text += fmt("{},{}.5\n", row, row + offset);
    return box.write(name, text);
  };
  box.run(
      fmt("model = {{ plugin = 'sequential', loss = 'mse', layers = [{{ type = 'dense', units = 1 }}] }}\n"
          "data = {{ source = '{}', test = '{}', target = 'y' }}",
          table("train.csv", 0), table("test.csv", 1)));
  const auto evaluate = [&](Words more) {
    more.insert(more.begin(), {"evaluate", "1"});
    return box.json(more).at(0)["metrics"]["test_loss"];
  };
  const Json first = evaluate({"--data", table("other.csv", 50)});
  CHECK(evaluate({"--data", table("third.csv", 90)}) != first);
  CHECK(box.show("1")["metrics"]["test_loss"].is_null());
  const Json own = evaluate({});
  CHECK(evaluate({"--data", "other.csv"}) == first);
  CHECK(evaluate({"--set", "data.test=other.csv"}) == first);
  CHECK(own != first);
  CHECK(box.show("1")["metrics"]["test_loss"] == own);
  CHECK(events_of(box.show("1"), "evaluated").size() == 5);

  // Without test data of its own, a run takes the first that it is scored on.
  const std::string id =
      box.run(replace_all(read_file(box.dir() / "experiment1.toml"), "test = 'test.csv', ", ""))["id"].text();
  const Json score = box.json({"evaluate", id, "--data", "test.csv"}).at(0)["metrics"]["test_loss"];
  box.json({"evaluate", id, "--data", "other.csv"});
  CHECK(box.show(id)["metrics"]["test_loss"] == score);
}

}  // namespace
}  // namespace engine::test
