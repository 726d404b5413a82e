#include <catch2/generators/catch_generators.hpp>

#include "support/failing_disk.hpp"
#include "support/own_data.hpp"

namespace engine::test {
namespace {

std::vector<fs::path> kept_files(const Json& run, std::string_view prefix = "checkpoint-") {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder_of(run) / "checkpoints")) {
    if (entry.path().filename().string().starts_with(prefix)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::map<fs::path, std::string> contents_of(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::directory_iterator(folder)) files[entry.path()] = sha256(read_file(entry.path()));
  return files;
}

void edit(const fs::path& file, std::string_view from, std::string_view to) {
  const std::string bytes = read_file(file);
  REQUIRE(contains(bytes, from));
  write_atomically(file, replace_all(bytes, from, to));
}

/// Resumes it until it has taken that step, and pauses it. Gives the run.
Json paused_after(const Sandbox& box, const std::string& id, int64_t step) {
  box.json({"resume", "--all"});
  box.once_at_step(id, step);
  return box.json({"pause", id}).at(0);
}

TEST_CASE("a checkpoint that cannot be written fails the run, spares the last, and resumes once the disk is mended") {
  Sandbox box;
  const FailingDisk disk(box);
  const bool is_full = GENERATE(true, false);
  const std::string id = box.submit(unruly("until = 'go'"));
  const Json paused = paused_after(box, id, 1);
  const fs::path checkpoint_dir = folder_of(paused) / "checkpoints";
  const auto before = contents_of(checkpoint_dir);

  box.json({"resume", id});
  box.once_at_step(id, paused["step"].integer() + 1);
  is_full ? disk.fill(checkpoint_dir) : disk.make_read_only(checkpoint_dir);
  const Json failed = box.json({"pause", id}, 1).at(0);
  CHECK(failed["state"] == "failed");
  CHECK(failed["message"].text().starts_with("cannot write " + checkpoint_dir.string()));
  CHECK(contains(failed["message"].text(), is_full ? "No space left on device" : "Permission denied"));
  CHECK(contains(failed["message"].text(), "`engine resume 1`"));
  CHECK(contents_of(checkpoint_dir) == before);

  disk.mend();
  box.write("go", "");
  box.json({"resume", id});
  CHECK(box.wait(id)["state"] == "completed");
  CHECK(contains(events_of(box.show(id), "resumed").back(), fmt("at step {},", paused["step"].integer())));
}

TEST_CASE("whichever of a run's files meets a full disk, a resume ends as an undisturbed run does") {
  Sandbox box;
  const FailingDisk disk(box);
  const std::string experiment = replay("val_loss = [3, 1, 2]", 3) + callback("csv_logger") + callback("tensorboard") +
                                 callback("early_stopping", "patience = 9\nrestore_best_weights = true");
  const Json undisturbed = box.run("name = 'a'\n" + experiment);
  int id = 1;
  for (const char* file : {"checkpoints/.snapshot", "checkpoints/.checkpoint", "metrics.csv", ".metrics.csv", "logs"}) {
    INFO(file);
    disk.fill(box.dir() / "runs" / fmt("{}-a", ++id) / file);
    CHECK(contains(box.run("name = 'a'\n" + experiment, {}, 1)["message"].text(), "No space left on device"));
    disk.mend();
    box.json({"resume", std::to_string(id)});
    const Json run = box.wait(std::to_string(id));
    CHECK(weights_of(run) == weights_of(undisturbed));
    CHECK(timeless(box.json({"metrics", std::to_string(id)})) == timeless(box.json({"metrics", "1"})));
    CHECK(box.file_of(std::to_string(id), "metrics.csv") == box.file_of("1", "metrics.csv"));
  }
}

TEST_CASE("a log on a full disk costs only the log, and one that cannot be opened is named") {
  Sandbox box;
  const FailingDisk disk(box);
  disk.fill(box.dir() / "runs" / "1-a" / "output.log");
  CHECK(box.run("name = 'a'\n" + replay("", 3))["state"] == "completed");
  const Words warnings = events_of(box.show("1"), "warning");
  REQUIRE(warnings.size() == 1);
  CHECK(contains(warnings.front(), "output.log cannot be written: No space left on device"));

  disk.make_read_only(box.dir() / "runs");
  CHECK(contains(box.run(replay("", 1), {}, 1)["message"].text(), "output.log: Permission denied"));
}

TEST_CASE("a cache that is full or read-only is named, keeps nothing half made, and serves what it holds") {
  DataBox box;
  const FailingDisk disk(box);
  const std::string data = fmt("source = '{}'\ntarget = 'y'", box.write("a.csv", "x,y\n1,a\n3,b\n"));
  const fs::path cache = box.dir() / "cache";
  disk.make_read_only(cache);
  CHECK(contains(box.error_of({"check", box.write("a.toml", DataBox::echo(data))}, 1),
                 "Permission denied. Mend that, or set XDG_CACHE_HOME"));
  disk.mend();
  box.shapes(data);

  box.write("a.csv", "x,y\n3,a\n1,b\n");
  disk.fill(cache);
  CHECK(contains(box.error_of({"check", box.write("a.toml", DataBox::echo(data))}, 1),
                 "No space left on device. Mend that, or set XDG_CACHE_HOME"));
  for (const auto& entry : fs::recursive_directory_iterator(cache)) CHECK(entry.path().extension() != ".partial");
  disk.mend();
  CHECK(box.arrays(data)["train.input"] == "1 -1");

  disk.make_read_only(cache);
  CHECK(box.arrays(data)["train.input"] == "1 -1");
}

TEST_CASE("a run whose folder is deleted fails, says so, and does not bring the folder back") {
  Sandbox box("[[devices]]\nname = 'cpu'\nslots = 1");
  const std::string running = box.submit(unruly("until = 'never'"));
  const std::string queued = box.submit(replay("", 1));
  box.once_at_step(running);
  fs::remove_all(folder_of(box.show(queued)));
  fs::rename(box.dir() / "runs", box.dir() / "trash");
  for (const auto& id : {running, queued}) CHECK(contains(box.wait(id, 1)["message"].text(), "has been deleted"));
  CHECK(!fs::exists(box.dir() / "runs"));
}

TEST_CASE("a run whose checkpoints are deleted under it goes on, and makes new ones") {
  Sandbox box;
  const std::string id =
      box.submit(replay("val_loss = [0.1, 0.9]", 1000000, "steps_per_epoch = 10\nstep_time = '2ms'"));
  const Json run = box.once_at_step(id, 20);
  fs::remove_all(folder_of(run) / "checkpoints");
  const Json paused = paused_after(box, id, 20);
  CHECK(paused["state"] == "paused");
  CHECK(contains(events_of(box.show(id), "warning").at(0), "has been deleted"));
  CHECK(paused_after(box, id, paused["step"].integer() + 1)["best"]["epoch"] == 1);
  CHECK(epoch_in(folder_of(run) / "best.safetensors") == 1);
}

TEST_CASE("falling back to the checkpoint before cuts the metrics back to it") {
  Sandbox box;
  const std::string damage = GENERATE("cut short", "emptied", "header");
  INFO(damage);
  // The third attempt stops at once, so that what it was cut back to can be seen.
  const std::string id = box.submit(unruly("", 1000000) + callback("csv_logger") + callback("stop_file"));
  const Json first = paused_after(box, id, 15);
  const Json second = paused_after(box, id, first["step"].integer() + 45);
  const auto files = kept_files(second);
  REQUIRE(files.size() == 2);
  if (damage == "header") {
    edit(files[1], "weights/epoch", "weights/epocj");
  } else {
    fs::resize_file(files[1], damage == "emptied" ? 0 : fs::file_size(files[1]) - 1);
  }
  box.write(folder_of(second) / "STOP", "");
  box.json({"resume", id});
  const int64_t epochs = box.wait(id, 3)["epoch"].integer();
  CHECK(epochs == first["epoch"].integer());
  CHECK(std::cmp_equal(box.json({"metrics", id}).size(), epochs));
  CHECK(std::cmp_equal(count_in(box.file_of(id, "metrics.csv"), "\n"), epochs + 1));
  CHECK(contains(events_of(box.show(id), "warning").at(0), files[1].string() + " is damaged"));
  CHECK(contains(events_of(box.show(id), "resumed").back(), fmt("at step {},", first["step"].integer())));
}

TEST_CASE("a damaged snapshot of the best weights is never restored") {
  Sandbox box;
  const Json first = box.run(replay("val_loss = [0.1, 0.9]", 2) +
                             callback("early_stopping", "patience = 9\nrestore_best_weights = true"));
  const fs::path snapshot = kept_files(first, "snapshot-").at(0);
  std::string bytes = read_file(snapshot);
  bytes.back() ^= 1;
  write_atomically(snapshot, bytes);
  box.json({"resume", "1", "--set", "fit.epochs=3"});
  const Json run = box.wait("1");
  CHECK(contains(events_of(box.show("1"), "warning").at(0), "checksum is wrong. The weights of epoch 1"));
  CHECK(run["weights_epoch"] == 3);
  CHECK(epoch_in(folder_of(run) / "weights.safetensors") == 3);
  CHECK(epoch_in(folder_of(run) / "best.safetensors") == 1);
}

TEST_CASE("a checkpoint of a newer version is refused and left as it is, however strange it looks") {
  Sandbox box;
  const std::string id = box.submit(endless());
  const Json run = paused_after(box, id, paused_after(box, id, 1)["step"].integer() + 1);
  const fs::path newest = kept_files(run).at(1);
  edit(newest, R"("engine_checkpoint":"1")", R"("engine_checkpoint":"2")");
  edit(newest, R"("U8")", R"("F4")");
  const auto before = contents_of(newest.parent_path());
  box.json({"resume", id});
  CHECK(contains(box.wait(id, 1)["message"].text(), "is of version 2, and this engine reads up to version 1"));
  CHECK(contents_of(newest.parent_path()) == before);
}

TEST_CASE("an event file that has lost its end keeps its whole records") {
  Sandbox box;
  const Json run = box.run(replay("loss = [3, 2, 1]", 3) + callback("tensorboard"));
  const fs::path file = folder_of(run) / "logs" / "train" / "events.out.tfevents.tensorboard";
  const auto records = [&] { return count_in(read_file(file), "epoch_") + count_in(read_file(file), "step_"); };
  const size_t whole = records();
  fs::resize_file(file, fs::file_size(file) - 1);
  box.json({"resume", "1", "--set", "fit.epochs=4"});
  box.wait("1");
  CHECK(records() == (whole / 3 * 4) - 1);
}

TEST_CASE("a recipe that has been edited into nonsense is refused") {
  DataBox box;
  box.arrays(fmt("source = '{}'\ntarget = 'y'", box.write("a.csv", "x,y\n1,a\n3,b\n")));
  edit(folder_of(box.last_run) / "data-recipe.json", R"("classes": 2)", R"("classes": 9)");
  CHECK(contains(box.error_of({"predict", "1", "--data", "a.csv", "--out", "b.csv"}), "do not agree"));
}

}  // namespace
}  // namespace engine::test
