#include <csignal>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

constexpr const char* one_slot = "[[devices]]\nname = 'cpu'\nslots = 1";

TEST_CASE("set changes a hyperparameter of a running run, and is listed among its events") {
  Sandbox box;
  const std::string id = box.submit(endless(20));
  box.once_at_step(id);
  const int64_t epoch = box.json({"set", id, "optimizer.learning_rate=0.25"}).at(0)["epoch"].integer();
  box.json({"set", id, fmt("fit.epochs={}", epoch + 50)});
  const Json run = box.wait(id);
  CHECK(run["epoch"].integer() == epoch + 50);
  CHECK(run["metrics"]["learning_rate"] == 0.25);
  CHECK(events_of(box.show(id), "set").at(0) == "optimizer.learning_rate = 0.25");
  CHECK(contains(box.engine({"show", id}).out, "optimizer.learning_rate = 0.25"));
  box.json({"set", id, "optimizer.learning_rate=1"}, 1);
}

TEST_CASE("set refuses what is not live, or not valid") {
  Sandbox box;
  const std::string id = box.submit(endless());
  const auto refusal = [&](const char* assignment) {
    return box.json({"set", id, assignment}, 2)["error"]["message"].text();
  };
  CHECK(contains(refusal("optimizer.learning_rat=1"), "Did you mean 'optimizer.learning_rate'?"));
  CHECK(contains(refusal("fit.batch_size=1"), "cannot change"));
  CHECK(contains(refusal("optimizer.learning_rate=-1"), "[0, inf)"));
  CHECK(contains(refusal("optimizer.learning_rate"), "KEY=VALUE"));
}

TEST_CASE("a resume replays set at the step where it took effect") {
  Sandbox box;
  const std::string id = box.submit(endless(10) + "checkpoint_every = '1h'");
  box.once_at_step(id, 30);
  box.json({"set", id, "optimizer.learning_rate=0.5"});
  box.once_at_step(id, box.show(id)["step"].integer() + 30);
  const int64_t steps = box.json({"stop", id, "--force"}).at(0)["step"].integer();
  const Json before = box.json({"metrics", id}).pluck("learning_rate");
  REQUIRE(before.at(0) == 0.001);

  // Force sends the stop first, which the worker may have had time to obey.
  fs::remove_all(folder_of(box.show(id)) / "checkpoints");
  box.json({"resume", id, "--set", fmt("fit.epochs={}", before.size())});
  CHECK(box.wait(id)["step"].integer() <= steps);
  CHECK(box.json({"metrics", id}).pluck("learning_rate") == before);
}

TEST_CASE("a change of length is replayed too, so a schedule that depends on it keeps its history") {
  Sandbox box;
  const std::string id = box.submit(replay("", 1000, "steps_per_epoch = 10\nstep_time = '2ms'") +
                                    "checkpoint_every = '1h'\n[resources]\nretries = 1" +
                                    callback("learning_rate_scheduler", "schedule = 'cosine'"));
  box.once_at_step(id, 30);
  box.json({"set", id, "fit.epochs=2000"});
  const Json run = box.once_at_step(id, box.show(id)["step"].integer() + 30);
  const auto before = box.json({"metrics", id}).pluck("learning_rate").items();
  ::kill(static_cast<int>(run["pid"].integer()), SIGKILL);
  box.once(id, "attempts", "2");
  box.once_at_step(id, (10 * std::ssize(before)) + 100);
  auto after = box.json({"metrics", id}).pluck("learning_rate").items();
  after.resize(before.size());
  CHECK(after == before);
}

TEST_CASE("set on a paused run takes effect when it resumes") {
  Sandbox box;
  const std::string id = box.submit(endless(10));
  box.once_at_step(id);
  const int64_t step = box.json({"pause", id}).at(0)["step"].integer();
  box.json({"set", id, "optimizer.learning_rate=0.5"});
  box.json({"resume", id});
  CHECK(box.once_at_step(id, step + 21)["metrics"]["learning_rate"] == 0.5);
}

TEST_CASE("resume --set trains a finished run further") {
  Sandbox box;
  box.run(replay("val_loss = [3, 4, 5, 1]", 9) +
          callback("early_stopping", "patience = 1\nrestore_best_weights = true") + callback("csv_logger"));
  CHECK(box.show("1")["weights_epoch"] == 1);
  CHECK(contains(box.json({"resume", "1"}, 1)["error"]["message"].text(), "--set fit.epochs=N"));
  box.json({"resume", "1", "--set", "fit.epochs=2"}, 1);
  box.json({"resume", "1", "--set", "fit.batch_size=2"}, 2);
  box.json({"resume", "1", "--set", "fit.epochs=5", "--set", "callbacks.early_stopping.patience=9", "--set",
            "optimizer.learning_rate=0.5"});
  const Json run = box.wait("1");
  CHECK(run["reason"] == "finished");
  CHECK(run["weights_epoch"] == 4);
  CHECK(box.json({"metrics", "1"}).pluck("learning_rate") == "[0.001,0.001,0.5,0.5,0.5]");
  CHECK(count_in(box.file_of("1", "metrics.csv"), "\n") == 6);
  CHECK(contains(box.file_of("1", "experiment.toml"), "epochs = 5"));
}

TEST_CASE("a user's callback takes commands of its own") {
  Sandbox box;
  const std::string id = box.submit(endless() + callback("recorder"));
  box.once_at_step(id);
  box.json({"send", id, "note", "text=hello there"});
  CHECK(contains(box.file_of(id, "recorder.log"), "note hello there\n"));
  CHECK(contains(box.json({"send", id, "dance"}, 1)["error"]["message"].text(), "none of its callbacks"));
  box.json({"send", id, "note"}, 1);
  box.json({"send", id, "stop"}, 2);
  CHECK(box.show(id)["state"] == "running");
}

TEST_CASE("a run of higher priority pauses a lower one, which returns by itself") {
  Sandbox box(one_slot);
  const std::string low = box.submit(unruly("until = 'go'") + callback("recorder"));
  box.once_at_step(low);
  const std::string equal = box.submit(replay("", 1));
  const std::string high = box.submit(unruly("until = 'high'") + "[resources]\npriority = 1");
  box.once_at_step(high);
  CHECK(box.show(low)["state"] == "queued");
  CHECK(box.show(low)["reason"] == "preempted");
  CHECK(box.show(equal)["attempts"] == 0);
  box.write("high", "");
  box.write("go", "");
  const Json run = box.wait(low);
  CHECK(run["attempts"] == 2);
  CHECK(std::cmp_equal(count_in(box.file_of(low, "recorder.log"), "batch_end"), run["step"].integer()));
}

TEST_CASE("a model that cannot save is never pre-empted") {
  Sandbox box(one_slot);
  const std::string low = box.submit(unruly("until = 'go'"), {"--set", "model.plugin=forgetful"});
  box.once_at_step(low);
  box.once(box.submit(replay("", 1) + "[resources]\npriority = 9"), "reason", "waiting_for_slot");
  box.write("go", "");
  CHECK(box.wait(low)["attempts"] == 1);
}

}  // namespace
}  // namespace engine::test
