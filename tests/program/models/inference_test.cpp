#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

TEST_CASE("a table goes from its file to a sweep on five seeds, a test score and predictions", "[torch]") {
  DataBox box;
  box.copy_examples();
  CHECK(box.json({"run", "table.toml", "--set", "fit.epochs=8"}).size() == 10);
  const Json winners = box.json({"best", "table"})["runs"];
  const Json scores = box.json({"evaluate", "table"});
  REQUIRE(scores.size() == 5);
  for (size_t seed = 0; seed < 5; ++seed) {
    const Json accuracy = scores.at(seed)["metrics"]["test_accuracy"];
    CHECK(scores.at(seed)["kind"] == "evaluate");
    CHECK(accuracy.number() > 0.8);
    CHECK(box.show(winners.at(seed).text())["metrics"]["test_accuracy"] == accuracy);
  }

  // The score is that of the classes which prediction writes.
  const auto truth = split(trim(read_file(box.dir() / "plants.csv")), '\n');
  const auto predicted = split(trim(box.predict("table", "plants.csv")), '\n');
  CHECK(predicted.at(0) == "id,species,probability_fern,probability_moss,probability_reed");
  REQUIRE(predicted.size() == truth.size());
  double right = 0;
  for (size_t row = 1; row < truth.size(); ++row)
    right += split(truth[row], ',').back() == split(predicted[row], ',').at(1) ? 1 : 0;
  const Json whole = box.json({"evaluate", winners.at(0).text(), "--data", "plants.csv"}).at(0);
  CHECK(std::abs(whole["metrics"]["test_accuracy"].number() - (right / 300)) < 1e-6);

  box.write("plants.csv", read_file(box.dir() / "plants.csv") + "P0,1,1,clay,moss\n");
  CHECK(contains(box.error_of({"evaluate", "table"}), "has changed since"));
}

TEST_CASE("evaluate scores the best or the last weights as validation did", "[torch]") {
  DataBox box;
  box.copy_examples();
  const Json run = box.run(
      "[model]\nplugin = 'sequential'\nloss = 'mse'\nlayers = [{ type = 'dense', units = 1 }]\n[data]\nsource = "
      "'plants.csv'\nvalidation = 'plants.csv'\ntarget = 'height'\ndrop = ['id']\n[fit]\nepochs = 3\nmode = 'max'");
  const auto loss_of = [&](const char* weights) {
    return box.json({"evaluate", "1", "--data", "plants.csv", "--weights", weights}).at(0)["metrics"]["test_loss"];
  };
  CHECK(run["best"]["epoch"] == 1);
  CHECK(loss_of("best") == run["best"]["metrics"]["val_loss"]);
  CHECK(loss_of("last") == run["metrics"]["val_loss"]);
  CHECK(box.show("1")["metrics"]["test_loss"] == run["best"]["metrics"]["val_loss"]);
  CHECK(box.predict("1", "plants.csv").starts_with("id,height\nP1,"));

  CHECK(contains(box.error_of({"evaluate", "1"}), "there is no test data"));
  CHECK(contains(box.error_of({"evaluate", "2"}), "Name a run that trained"));
  CHECK(contains(box.error_of({"resume", "2"}, 1), "is completed"));
  CHECK(contains(box.error_of({"run", "experiment1.toml", "--set", "fit.monitor=test_loss"}), "cannot be monitored"));
  CHECK(contains(box.error_of({"evaluate", "experiment1.toml"}), "init.weights"));
  CHECK(contains(box.error_of({"predict", "1", "--data", "plants.csv", "--out", "./plants.csv"}), "overwrite"));
  CHECK(contains(box.error_of({"predict", "1", "--data", "plants.csv", "--out", "a.xlsx"}), ".npy or .csv"));
  CHECK(contains(box.error_of({"predict", "1", "--data", "shapes", "--out", "a.csv"}), "holds images"));
  const std::string scripted = box.run(replay("loss = [1.0]", 1))["id"].text();
  CHECK(contains(box.error_of({"evaluate", scripted}), "reads its own data"));
}

TEST_CASE("weights from elsewhere predict without training data, unless that would take a guess") {
  DataBox box;
  box.copy_examples();
  fs::copy(folder_of(box.run(DataBox::echo("source = 'new-plants.csv'"))) / "weights.safetensors", box.dir());
  box.write("a.toml", DataBox::echo("drop = ['id', 'soil', 'leaf_length']\n[init]\nweights = 'weights.safetensors'"));
  box.write("t.csv", "id,soil,leaf_length,height\na,clay,1,7\n");
  CHECK(box.predict("a.toml", "t.csv", {"--set", "data.scale=none"}).ends_with("a,clay,1,7\n"));
  CHECK(contains(box.error_of({"predict", "a.toml", "--data", "t.csv", "--out", "o.csv"}), "scaling"));
  CHECK(contains(box.error_of({"predict", "a.toml", "--data", "shapes", "--out", "o.csv"}), "classes"));
}

TEST_CASE("a prediction that is stopped, killed and resumed writes the same file") {
  DataBox box;
  std::string table = "id,x\n";
  for (int row = 0; row < 2000; ++row) table += fmt("r{},{}\n", row, row);
  box.write("t.csv", table);
  box.run(DataBox::echo("source = 't.csv'\ndrop = ['id']", "slow_while = 'slow'") + "[fit]\nbatch_size = 3");
  const std::string out = GENERATE("out.csv", "out.npy");
  Words words{"predict", "1", "--data", "t.csv", "--out", out};
  box.json(words);
  const std::string whole = read_file(box.dir() / out);

  box.write("slow", "");
  words.emplace_back("--detach");
  const std::string id = box.json(words)["runs"].at(0).text();
  box.once_at_step(id, 2);
  const Json stopped = box.json({"stop", id}).at(0);
  const std::string part = read_file(box.dir() / out);
  CHECK(stopped["state"] == "stopped");
  CHECK((!part.empty() && part.size() < whole.size() && whole.starts_with(part)));

  box.json({"rm", "1"});
  box.json({"resume", id});
  ::kill(static_cast<int>(box.once_at_step(id, stopped["step"].integer() + 2)["pid"].integer()), SIGKILL);
  box.wait(id, 1);
  const bool is_tampered_with = out == "out.npy";
  if (is_tampered_with) box.write(out, std::string(whole.size(), 'x'));
  fs::remove(box.dir() / "slow");
  box.json({"resume", id});
  box.wait(id);
  CHECK(read_file(box.dir() / out) == whole);
  CHECK(events_of(box.show(id), "warning").size() == (is_tampered_with ? 1 : 0));
  CHECK(events_of(box.show(id), "resumed").size() == (is_tampered_with ? 1 : 2));
}

TEST_CASE("5,000 rounds of prediction hold memory flat", "[torch]") {
  Sandbox box;
  box.run(
      fmt("[model]\nplugin = 'sequential'\nlayers = [{}]\n[data]\nsource = '{}'\n[fit]\nmax_steps = 1\nbatch_size = 2",
          cnn_layers(64), real_data()));
  const std::string id =
      box.json({"predict", "1", "--data", real_data(), "--out", "o.npy", "--detach"})["runs"].at(0).text();
  const std::string status = fmt("/proc/{}/status", box.once_at_step(id, 10)["pid"].integer());
  std::vector<int64_t> kilobytes;
  eventually("the worker is gone", [&] {
    const std::string text = try_read_file(status).value_or("");
    const size_t field = text.find("RssAnon:");
    if (field != std::string::npos) kilobytes.push_back(std::stoll(text.substr(field + 8)));
    return field == std::string::npos;
  });
  CHECK(box.wait(id)["step"] == 5000);
  REQUIRE(kilobytes.size() > 1);
  // Keeping even the 80 bytes of each round's output, in its tensor, would take more.
  CHECK(std::ranges::max(kilobytes) - kilobytes.front() < 512);
}

TEST_CASE("the autoencoder predicts codes, or the error that it reports", "[torch]") {
  DataBox box;
  box.copy_examples();
  box.run(
      "[model]\nplugin = 'adversarial_autoencoder'\ncode_size = 2\nhidden = [8]\n[data]\nsource = "
      "'shapes/disc'\nimage_size = 8");
  CHECK(box.predict("1", "shapes").starts_with("file,code_0,code_1\ncross/00.png,"));
  const auto lines = split(trim(box.predict("1", "shapes", {"--output", "error"})), '\n');
  CHECK(lines.at(0) == "file,error");
  double mean = 0;
  for (size_t row = 1; row < lines.size(); ++row) mean += std::stod(split(lines[row], ',').at(1)) / 60;
  const Json scored = box.json({"evaluate", "1", "--data", "shapes"}).at(0);
  CHECK(std::abs(scored["metrics"]["test_reconstruction"].number() - mean) < 1e-6);
  CHECK(contains(box.error_of({"predict", "1", "--data", "shapes", "--out", "a.csv", "--output", "codes"}), "'code'?"));
}

}  // namespace
}  // namespace engine::test
