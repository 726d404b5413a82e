#include <csignal>
#include <random>
#include <thread>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

std::vector<fs::path> checkpoints_of(const Json& run) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder_of(run) / "checkpoints", ignored)) {
    if (entry.path().filename().string().starts_with("checkpoint-")) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

TEST_CASE("retries restart a crashed run from its timed checkpoint") {
  Sandbox box;
  const std::string crashes_twice =
      unruly("fault = 'crash'\nfault_at = 200\nfaulty_attempts = 2", 25) + "checkpoint_every = '100ms'\n";
  const Json run = box.run(crashes_twice + "[resources]\nretries = 2");
  CHECK(run["attempts"] == 3);
  CHECK(box.json({"metrics", "1"}).size() == 25);
  CHECK(events_of(box.show("1"), "resumed").size() == 2);
  CHECK(box.run(crashes_twice + "[resources]\nretries = 1", {}, 1)["attempts"] == 2);
  box.json({"resume", "2"});
  CHECK(box.wait("2")["step"] == 250);
}

TEST_CASE("the best model from before a crash is still the best after it") {
  Sandbox box;
  // The only checkpoint is the one that finishing two epochs leaves, so the third must meet what that holds.
  box.run(unruly("val_loss = [0.5, 0.3, 0.6]\nfault = 'crash'\nfault_at = 25\nfaulty_attempts = 2", 2) +
          "[resources]\nretries = 1" + callback("early_stopping", "patience = 9\nrestore_best_weights = true") +
          callback("model_checkpoint", "save_best_only = true\nfilepath = 'm.safetensors'"));
  box.json({"resume", "1", "--set", "fit.epochs=3"});
  const Json run = box.wait("1");
  CHECK(run["attempts"] == 3);
  CHECK(run["best"]["metrics"]["val_loss"] == 0.3);
  for (const char* file : {"best.safetensors", "weights.safetensors", "m.safetensors"})
    CHECK(epoch_in(folder_of(run) / file) == 2);
}

TEST_CASE("a damaged checkpoint gives way to the one before it") {
  Sandbox box;
  const std::string id = box.submit(endless());
  int64_t step = 0;
  for (int pauses = 0; pauses < 2; ++pauses) {
    if (pauses > 0) box.json({"resume", id});
    box.once_at_step(id, step + 1);
    step = box.json({"pause", id}).at(0)["step"].integer();
  }
  const auto files = checkpoints_of(box.show(id));
  REQUIRE(files.size() == 2);
  std::string bytes = read_file(files[1]);
  bytes.back() ^= 1;
  box.write(files[1], bytes);
  box.json({"resume", id});
  box.once_at_step(id, step + 1);
  CHECK(contains(events_of(box.show(id), "warning").at(0), "checksum"));

  box.json({"pause", id});
  for (const auto& file : checkpoints_of(box.show(id))) fs::resize_file(file, 100);
  box.json({"resume", id});
  CHECK(contains(box.wait(id, 1)["message"].text(), "no checkpoint is whole"));
}

TEST_CASE("shutdown pauses everything, and tells those who were waiting") {
  Sandbox box;
  Process client = box.start({"run", box.write("a.toml", unruly("until = 'go'"))});
  eventually("it runs", [&] { return contains(client.output_so_far(), "running"); });
  const int supervisor = box.supervisor_pid();
  CHECK(box.json({"shutdown"}).pluck("state") == R"(["paused"])");
  CHECK(client.wait().status == 3);
  eventually("it is gone", [&] { return !is_alive(supervisor); });
  box.write("go", "");
  box.json({"resume", "--all"});
  CHECK(box.wait("1")["state"] == "completed");
}

/// Every callback that keeps state, on a network with dropout, batch norm and Adam.
std::string everything() {
  return network(cnn_layers(4), "epochs = 8\nsteps_per_epoch = 25\nbatch_size = 32\ncheckpoint_every = '30ms'", 0.005) +
         "[resources]\nretries = 100" +
         callback("early_stopping", "patience = 4\nmin_delta = 0.05\nrestore_best_weights = true") +
         callback("model_checkpoint", "filepath = 'kept/{step}.safetensors'\nsave_freq = 40\nkeep_last = 2") +
         callback("model_checkpoint", "filepath = 'kept/best.safetensors'\nsave_best_only = true") +
         callback("reduce_lr_on_plateau", "patience = 1\nmin_delta = 0.2\nfactor = 0.5") +
         callback("learning_rate_scheduler", "schedule = 'cosine'\ninterval = 'batch'\nwarmup_steps = 10") +
         callback("csv_logger") + callback("tensorboard") + callback("time_limit", "limit = '1h'") +
         callback("stop_file");
}

/// All that a run leaves that does not depend on the clock.
std::map<std::string, std::string> results_of(const Sandbox& box, const std::string& id) {
  const Json run = box.show(id);
  std::map<std::string, std::string> results{{"epochs", timeless(box.json({"metrics", id})).text()}};
  for (const char* key : {"state", "reason", "step", "best", "weights_epoch", "metrics"})
    results[key] = run[key].text();
  results["metrics.csv"] = read_file(folder_of(run) / "metrics.csv");
  for (const auto& entry : fs::recursive_directory_iterator(folder_of(run))) {
    const std::string name = entry.path().lexically_relative(folder_of(run));
    if (name.ends_with(".safetensors") && !name.starts_with("checkpoints/"))
      results[name] = sha256(read_file(entry.path()));
    if (contains(name, "tfevents")) results[name] = std::to_string(entry.file_size());
  }
  return results;
}

// ENGINE_SOAK_TRIALS=100 makes it a soak test.
TEST_CASE("a run that is paused or killed at random moments ends as an undisturbed one does", "[torch]") {
  const std::string asked = variable(current_environment(), "ENGINE_SOAK_TRIALS");
  const int trials = asked.empty() ? 4 : std::stoi(asked);
  Sandbox box;
  const Json undisturbed = box.run(everything());
  const auto expected = results_of(box, "1");
  const std::array victims{"pause", "worker", "both"};
  // A blow counts only if the run then goes on from a checkpoint. One may come too late, so trials go on, within
  // reason, until every kind has counted.
  std::map<std::string, int> blows;
  for (int trial = 0; trial < trials || (blows.size() < victims.size() && trial < 24); ++trial) {
    INFO("trial " << trial);
    std::mt19937 random(static_cast<unsigned>(trial));
    const std::string id = box.submit(everything());
    Json run;
    const auto await_attempt_after = [&](int64_t attempts) {
      eventually("it has a new worker, or has ended", [&] {
        run = box.show(id);
        return run["pid"].is_null() ? run["state"] == "completed"
                                    : run["state"] == "running" && run["attempts"].integer() > attempts;
      });
    };
    await_attempt_after(0);
    std::map<int64_t, std::string> struck;  // by attempt
    for (int blow = 0; blow < 3; ++blow) {
      std::this_thread::sleep_for(
          Seconds(std::uniform_real_distribution(0.0, 0.6 * undisturbed["seconds"].number())(random)));
      run = box.show(id);
      if (run["pid"].is_null()) break;
      const std::string victim = victims.at(static_cast<size_t>(trial + blow) % victims.size());
      struck[run["attempts"].integer()] = victim;
      if (victim == "pause") box.engine({"pause", id});
      if (victim == "both") ::kill(box.supervisor_pid(), SIGKILL);
      if (victim == "worker" || victim == "both") ::kill(static_cast<int>(run["pid"].integer()), SIGKILL);
      box.json({"resume", "--all"});
      await_attempt_after(run["attempts"].integer());
    }
    box.wait(id);
    CHECK(results_of(box, id) == expected);
    int64_t attempt = 0;
    for (const Json& event : box.show(id)["events"].items()) {
      if (event["kind"] == "running") ++attempt;
      if (event["kind"] == "resumed" && struck.contains(attempt - 1)) ++blows[struck.at(attempt - 1)];
    }
    box.json({"rm", id});
  }
  for (const char* victim : victims) {
    INFO(victim);
    CHECK(blows.contains(victim));
  }
  if (asked.empty()) return;
  for (const auto& [victim, count] : blows) std::puts(fmt("{}: {} times", victim, count).c_str());
}

}  // namespace
}  // namespace engine::test
