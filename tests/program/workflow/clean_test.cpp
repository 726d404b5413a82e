#include "support/scripts.hpp"

namespace engine::test {
namespace {

constexpr const char* saving =
    "mkdir out; head -c 100000 /dev/urandom > out/model.pt; echo done > train.log; echo val_loss=$2";

TEST_CASE("a cleaned sweep of 200 trials keeps its leaderboard, its curves and its winner's weights") {
  Sandbox box;
  const Json trials = box.json({"run", box.write("a.toml", in_shell(box, saving) + sweep_of(200))});
  const Json before = box.show("s1");
  const Json curves = box.json({"export", "--curves"});
  CHECK(before["disk"].integer() > 20'000'000);
  const Json planned = box.json({"clean", "s1", "--dry-run"});
  CHECK(fs::exists(work_of(trials.at(5)) / "out/model.pt"));

  CHECK(box.json({"clean", "s1", "--keep-best", "3"})["spared"].pluck("id") == "[1,2,3]");
  const Json cleaned = box.json({"clean", "s1"});
  CHECK(cleaned["runs"] == "[2,3]");
  CHECK(planned["runs"].size() == 199);
  CHECK(planned["freed"].integer() > 19'900'000);
  box.json({"shutdown"});
  const Json after = box.show("s1");
  CHECK(after["disk"].integer() < before["disk"].integer() - 19'000'000);
  CHECK(after["leaderboard"] == before["leaderboard"]);
  CHECK(box.json({"export", "--curves"}) == curves);
  CHECK(files_under(work_of(trials.at(0))) == "out/model.pt train.log");
  CHECK(files_under(work_of(trials.at(5))) == "train.log");
  CHECK(contains(box.engine({"logs", "6"}).out, "val_loss=6"));
  CHECK(fs::exists(work_of(box.json({"rerun", "6"}).at(0)) / "out/model.pt"));
}

TEST_CASE("clean spares what is unfinished or needed, and a cleaned run says what is gone") {
  Sandbox box;
  const Json first = box.run(replay("val_loss = [0.5, 0.2]", 2) + callback("csv_logger") + callback("tensorboard"));
  const std::string paused = box.submit(endless());
  box.once_at_step(paused);
  box.json({"pause", paused});
  const std::string waiting = box.submit(replay("loss = [1.0]", 1), {"--after", "1", "--after", paused});
  CHECK(box.json({"clean", "1", paused})["spared"].pluck("why") == R"(["3 waits for it","it is paused"])");
  box.json({"stop", waiting});
  box.json({"rm", waiting});
  const std::string tuning = replay("loss = [1.0]", 1) + "[init]\nweights = 'run:1:best'";
  box.run(tuning);

  CHECK(box.json({"clean", "1"})["runs"] == "[1]");
  const std::string left = files_under(folder_of(first));
  CHECK(!contains(left, "safetensors"));
  for (const char* kept : {".csv", "tfevents", "experiment.toml", "output.log"}) CHECK(contains(left, kept));
  CHECK(box.show("1")["cleaned"] == "true");
  CHECK(contains(box.engine({"resume", "1", "--set", "fit.epochs=3"}).err, "`engine rerun 1`"));
  CHECK(contains(box.engine({"run", box.write("b.toml", tuning)}).err, "run 1 has been cleaned"));
  box.json({"rerun", "4"});
}

TEST_CASE("clean follows no link, and drops only the frozen code and plugin builds that nothing names") {
  Sandbox box;
  box.write("data/rows.bin", "precious");
  const std::string linking = fmt("ln -s {} link; echo val_loss=1", (box.dir() / "data").string());
  box.run(in_shell(box, linking));
  // Its code is frozen, and then the submission is refused for another file.
  box.engine({"run", box.write("a.toml", in_shell(box, "echo other") + callback("csv_logger")),
              box.write("b.toml", "nonsense = 1\n" + endless())});
  Sandbox neighbour;
  neighbour.run(fmt("runs_dir = '{}'\n", (box.dir() / "runs").string()) + in_shell(neighbour, "echo val_loss=2"));

  const Json unused = box.json({"clean", "1"})["unused"];
  CHECK(count_in(unused.text(), ".zip") == 1);
  CHECK(count_in(unused.text(), ".so") >= 1);
  CHECK(read_file(box.dir() / "data/rows.bin") == "precious");
  CHECK(losses_of(box.json({"rerun", "1"})) == "[1.0]");
  CHECK(losses_of(neighbour.json({"rerun", "1"})) == "[2.0]");
}

TEST_CASE("a cleaned sweep's failed trials are tried again once its code is mended") {
  Sandbox box;
  box.json({"run", box.write("a.toml", in_shell(box, "exit 1") + sweep_of(3))}, 1);
  CHECK(box.json({"clean", "s1"})["runs"] == "[1,2,3]");
  box.write("train.sh", "echo val_loss=-$2");
  box.json({"resume", "s1", "--refreeze"});
  CHECK(losses_of(box.json({"wait", "s1"})) == "[-1.0,-2.0,-3.0]");
  CHECK(box.show("3")["cleaned"] == "false");
}

TEST_CASE("a cleaned sweep goes on with new trials, and resumes none that has lost its checkpoint") {
  Sandbox box(one_slot);
  box.json({"run", box.write("a.toml", replay("val_loss = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2]", 8) +
                                           "[sweep]\nmethod = 'random'\npruner = 'auto'\ntrials = "
                                           "8\n[sweep.parameters]\nseed = { min = 0, max = 9999 }")});
  const Json cleaned = box.json({"clean", "s1"})["runs"];
  std::map<std::string, int64_t> attempts;
  for (const Json& id : cleaned.items()) attempts[id.text()] = box.show(id.text())["attempts"].integer();
  box.json({"resume", "s1", "--set", "sweep.trials=24"});
  CHECK(box.json({"wait", "s1"}).size() == 24);
  for (const auto& [id, count] : attempts) CHECK(box.show(id)["attempts"].integer() == count);
}

}  // namespace
}  // namespace engine::test
