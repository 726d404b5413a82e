#include <catch2/catch_approx.hpp>
#include <set>

#include "experiment/toml_writer.hpp"
#include "support/experiments.hpp"

namespace engine::test {
namespace {

std::set<std::string> files_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

/// To six digits, which is what Keras's were recorded with.
void check_rates(const Json& epochs, const std::vector<double>& expected) {
  REQUIRE(epochs.size() == expected.size());
  for (size_t epoch = 0; epoch < expected.size(); ++epoch)
    CHECK(epochs.at(epoch)["learning_rate"].number() == Catch::Approx(expected[epoch]).epsilon(5e-6));
}

TEST_CASE("early stopping and reduce-on-plateau do what Keras did on 60 recorded curves") {
  Sandbox box;
  const auto cases =
      Json(parse_json(read_file(source_directory() / "tests/data/keras-callbacks.json")))["cases"].items();
  REQUIRE(cases.size() == 60);
  Words words{"run"};
  for (const Json& recorded : cases) {
    json::object options = recorded["options"].raw().as_object();
    options["plugin"] = recorded["callback"].raw();
    const json::object experiment{
        {"model", {{"plugin", "replay"}, {"metrics", {{"val_loss", recorded["val_loss"].raw()}}}}},
        {"optimizer", {{"learning_rate", 1.0}}},
        {"fit", {{"epochs", recorded["val_loss"].size()}}},
        {"callbacks", json::array{options}}};
    words.push_back(box.write(fmt("case{}.toml", words.size()), to_toml(experiment)));
  }
  const Json runs = box.json(words);
  for (size_t index = 0; index < cases.size(); ++index) {
    INFO(cases[index]);
    CHECK(runs.at(index)["epoch"] == cases[index]["epochs_run"]);
    std::vector<double> rates;
    for (const Json& rate : cases[index]["learning_rate"].items()) rates.push_back(rate.number());
    check_rates(box.json({"metrics", runs.at(index)["id"].text()}), rates);
  }
}

TEST_CASE("a NaN is never the best") {
  Sandbox box;
  const Json run = box.run(replay("val_loss = [nan, 0.5, 0.4, nan]", 4) +
                           callback("early_stopping", "patience = 9\nrestore_best_weights = true") +
                           callback("model_checkpoint", "save_best_only = true\nfilepath = 'mine.safetensors'"));
  CHECK(run["best"]["epoch"] == 3);
  for (const char* file : {"best.safetensors", "weights.safetensors", "mine.safetensors"})
    CHECK(epoch_in(folder_of(run) / file) == 3);
}

TEST_CASE("a score is better when it is higher, without being told") {
  Sandbox box;
  const Json run = box.run(replay("val_accuracy = [0.5, 0.9, 0.7]", 9) +
                           callback("early_stopping", "monitor = 'val_accuracy'\npatience = 2"));
  CHECK(run["reason"] == "early_stopping");
  CHECK(run["epoch"] == 4);
  CHECK(run["best"]["epoch"] == 2);
  CHECK(run["weights_epoch"] == 4);
}

TEST_CASE("a monitored metric that is missing gets one warning, and no checkpoint") {
  Sandbox box;
  const Json run = box.run(replay("loss = [2, 1]", 2) +
                           callback("model_checkpoint", "save_best_only = true\nfilepath = 'kept/m.safetensors'"));
  CHECK(!fs::exists(folder_of(run) / "kept"));
  const Words warnings = events_of(box.show("1"), "warning");
  REQUIRE(warnings.size() == 1);
  CHECK(contains(warnings[0], "'val_loss', which is not reported. The metrics are: loss, learning_rate"));
}

TEST_CASE("model_checkpoint names its files from a pattern, and keeps the last few") {
  Sandbox box;
  const Json run = box.run(
      replay("val_loss = [0.5, 0.25, 0.375, 0.125]", 4, "steps_per_epoch = 5") +
      callback("model_checkpoint", "filepath = 'all/{epoch:02d}-{val_loss:.2f}.safetensors'") +
      callback("model_checkpoint",
               "filepath = 'best/{epoch}.safetensors'\nsave_best_only = true\ninitial_value_threshold = 0.4") +
      callback("model_checkpoint", "filepath = 'last/{step}-{batch}.safetensors'\nsave_freq = 3\nkeep_last = 2"));
  using Names = std::set<std::string>;
  CHECK(files_in(folder_of(run) / "all") ==
        Names{"01-0.50.safetensors", "02-0.25.safetensors", "03-0.38.safetensors", "04-0.12.safetensors"});
  CHECK(files_in(folder_of(run) / "best") == Names{"2.safetensors", "4.safetensors"});
  CHECK(files_in(folder_of(run) / "last") == Names{"15-5.safetensors", "18-3.safetensors"});
  CHECK(epoch_in(folder_of(run) / "all/03-0.38.safetensors") == 3);
}

TEST_CASE("learning rate schedules follow Keras's formulas") {
  Sandbox box;
  const auto follows = [&](const std::string& options, const std::vector<double>& expected) {
    INFO(options);
    const Json run = box.run(replay("", 4, "steps_per_epoch = 2") + "[optimizer]\nlearning_rate = 2" +
                             callback("learning_rate_scheduler", options));
    check_rates(box.json({"metrics", run["id"].text()}), expected);
  };
  follows("schedule = 'step'\ndecay_rate = 0.1\ndecay_steps = 2", {2, 2, 0.2, 0.2});
  follows("schedule = 'exponential'\ndecay_rate = 0.25\ndecay_steps = 2", {2, 1, 0.5, 0.25});
  follows("schedule = 'inverse_time'\ndecay_rate = 0.5", {2, 2 / 1.5, 1, 0.8});
  follows("schedule = 'cosine'", {2, 1.70710678, 1, 0.29289322});
  follows("schedule = 'cosine'\ndecay_steps = 2\nalpha = 0.1", {2, 1.1, 0.2, 0.2});
  follows("schedule = 'constant'\nwarmup_steps = 3", {2.0 / 3, 4.0 / 3, 2, 2});
  follows("schedule = 'exponential'\ndecay_rate = 0.5\nwarmup_steps = 2", {1, 2, 2, 1});
  follows("schedule = 'exponential'\ndecay_rate = 0.5\ninterval = 'batch'", {1, 0.25, 0.0625, 0.015625});
}

TEST_CASE("a schedule goes on from a rate that something else has changed") {
  Sandbox box;
  box.run(replay("val_loss = [1, 2, 0.5, 0.2]", 4) + "[optimizer]\nlearning_rate = 1" +
          callback("learning_rate_scheduler", "schedule = 'exponential'\ndecay_rate = 0.5") +
          callback("reduce_lr_on_plateau", "patience = 1"));
  check_rates(box.json({"metrics", "1"}), {1, 0.5, 0.025, 0.0125});
}

TEST_CASE("a loss that is not finite fails the run, and overwrites nothing") {
  Sandbox box;
  const std::string saver = callback("model_checkpoint", "filepath = 'm.safetensors'\nsave_freq = 1");
  const Json run = box.run(replay("loss = [2, 1, inf]", 5) + saver, {}, 1);
  CHECK(run["reason"] == "nan");
  CHECK(run["epoch"] == 2);
  CHECK(epoch_in(folder_of(run) / "m.safetensors") == 2);
  CHECK(!fs::exists(folder_of(run) / "weights.safetensors"));
  CHECK(box.run(replay("loss = [nan]", 2) + callback("terminate_on_nan", "enabled = false"))["state"] == "completed");

  const Json ruined = box.run(unruly("fault = 'nan'\nfault_at = 25", 5) + saver, {}, 1);
  CHECK(contains(ruined["message"].text(), "weight are NaN at step 26"));
  CHECK(box.run(unruly("fault = 'nan'"), {}, 1)["weights_epoch"].is_null());
}

TEST_CASE("the CSV file has the columns that really occur") {
  Sandbox box;
  box.write("log.csv", "what was here\n");
  box.run(replay("val_loss = [0.5, nan], loss = [1e-7]", 3) +
              callback("recorder", "extra_from = 1\nextra_name = '=a,\"b'") + callback("csv_logger") +
              callback("csv_logger",
                       fmt("filename = '{}'\nseparator = ';'\nappend = true", (box.dir() / "log.csv").string())),
          {}, 1);
  CHECK(box.file_of("1", "metrics.csv") ==
        "epoch,\"'=a,\"\"b\",learning_rate,loss,val_loss\n0,NA,0.001,1e-07,0.5\n1,7,0.001,1e-07,nan\n2,7,0.001,1e-07,"
        "nan\n");
  CHECK(read_file(box.dir() / "log.csv").starts_with("what was here\nepoch;"));
  CHECK(box.show("1")["metrics"]["=a,\"b"] == 7);
}

TEST_CASE("time_limit completes a run, at a batch or at the epoch's end") {
  Sandbox box;
  const Json cut = box.run(endless() + callback("time_limit", "limit = '200ms'"));
  CHECK(cut["reason"] == "time_limit");
  CHECK(cut["seconds"].number() >= 0.2);
  CHECK(fs::exists(folder_of(cut) / "weights.safetensors"));
  CHECK(box.run(endless(150) + callback("time_limit", "limit = '1ms'\nat = 'epoch'"))["step"] == 150);
}

TEST_CASE("stop_file stops a run when its file appears") {
  Sandbox box;
  const std::string id = box.submit(endless() + callback("stop_file", "path = 'enough'"));
  box.once_at_step(id);
  box.write("enough", "");
  const Json run = box.wait(id, 3);
  CHECK(run["state"] == "stopped");
  CHECK(run["reason"] == "stop_file");
  fs::remove(box.dir() / "enough");
  box.json({"resume", id});
  box.once_at_step(id, run["step"].integer() + 1);
}

}  // namespace
}  // namespace engine::test
