#include "support/scripts.hpp"

namespace engine::test {
namespace {

void copy_runs(const Sandbox& from, const Sandbox& to) {
  fs::remove_all(to.dir() / "runs");
  REQUIRE(Process({"/bin/cp", "-a", from.dir() / "runs", to.dir()}, {}, "/").wait().status == 0);
}

TEST_CASE("a copied runs folder is imported into an empty home and compared, and importing twice changes nothing") {
  Sandbox here;
  Json curves;
  Json board;
  Json steps;
  {
    Sandbox there;
    there.environment["TOKEN"] = "secret";
    there.json({"run", there.write("a.toml", in_shell(there, "echo $2 > model.pt; echo val_loss=$2") + sweep_of(3))});
    there.run(in_shell(there, "echo val_loss=0.5"));
    there.run(replay("val_loss = [0.5, 0.2, nan], loss = [1.0, 1.0, 1.0]", 3), {"--name", "net"}, 1);
    there.json({"set", "net", "tags=paper", "note=the one"});
    curves = there.json({"export", "--curves"});
    steps = there.json({"export", "--steps"});
    board = there.show("s1")["leaderboard"];
    CHECK(!contains(there.file_of("1", "engine-record.jsonl"), "TOKEN"));
    copy_runs(there, here);
  }
  const Json imported = here.json({"import", "runs"});
  CHECK(imported["runs"] == "[1,2,3,4,5]");
  CHECK(imported["sweeps"] == R"(["s1"])");
  CHECK(here.json({"export", "--curves"}) == curves);
  CHECK(here.json({"export", "--steps"}) == steps);
  CHECK(here.show("s1")["leaderboard"] == board);
  CHECK(here.show("s1")["state"] == "completed");
  CHECK(here.show("net")["note"] == "the one");
  CHECK(read_file(work_of(here.show("2")) / "model.pt") == "2\n");
  CHECK(contains(here.engine({"diff", "s1", "4"}).out, "+echo val_loss=0.5"));

  const Json all = here.json({"ls", "--all"});
  CHECK(here.json({"import", "runs/2-a", "runs"})["unchanged"] == "[1,2,3,4,5]");
  CHECK(here.json({"ls", "--all"}) == all);
  CHECK(losses_of(here.json({"rerun", "3"})) == "[3.0]");
  here.run(replay("loss = [1.0]", 1) + "[init]\nweights = 'run:net:best'");
}

TEST_CASE("imported runs take new ids beside a home's own, and a trial brings its sweep") {
  Sandbox there;
  Sandbox here;
  const std::string sweep = replay("val_loss = [0.5, 0.4]", 1) + "[sweep.parameters]\n'fit.epochs' = [1, 2]";
  there.json({"run", there.write("a.toml", sweep)});
  here.json({"run", here.write("b.toml", "runs_dir = 'own'\n" + sweep)});
  copy_runs(there, here);
  CHECK(here.json({"import", "runs/2-a"})["runs"] == "[3]");
  CHECK(here.json({"best", "s2"})["runs"] == "[3]");
  CHECK(here.json({"import", "runs"})["runs"] == "[4]");
  CHECK(here.show("s2")["leaderboard"].size() == 2);
  CHECK(here.show("s1")["runs"].pluck("id") == "[1,2]");
  here.json({"rm", "s2"});
  CHECK(fs::exists(folder_of(there.show("1"))));
}

TEST_CASE("a later copy of an imported run brings it up to date, and it can be resumed here") {
  Sandbox there;
  Sandbox here;
  there.once_at_step(there.submit(endless(10)), 15);
  there.json({"pause", "1"});
  copy_runs(there, here);
  here.json({"import", "runs"});
  there.json({"resume", "1"});
  there.once_at_step("1", here.show("1")["step"].integer() + 20);
  CHECK(contains(Sandbox().engine({"import", there.dir() / "runs"}).err, "it is running, under another ENGINE_HOME"));
  there.json({"stop", "1"});
  copy_runs(there, here);
  CHECK(here.json({"import", "runs"})["updated"] == "[1]");
  CHECK(here.json({"metrics", "1"}) == there.json({"metrics", "1"}));
  const int64_t epochs = here.show("1")["epoch"].integer() + 2;
  here.json({"resume", "1", "--set", fmt("fit.epochs={}", epochs)});
  CHECK(here.wait("1")["epoch"].integer() == epochs);
}

TEST_CASE("a run that was copied before its first checkpoint is stopped here, and says so if it starts again") {
  Sandbox there;
  Sandbox here;
  there.submit(endless(5));
  eventually("its record has an epoch", [&] {
    there.json({"set", "1", "note=copy me"});
    return contains(try_read_file(folder_of(there.show("1")) / "engine-record.jsonl").value_or(""), "{\"report\"");
  });
  fs::create_directory(here.dir() / "copy");
  for (const char* name : {"engine-record.jsonl", "experiment.toml"})
    fs::copy_file(folder_of(there.show("1")) / name, here.dir() / "copy" / name);
  here.json({"import", "copy"});
  CHECK(here.show("1")["reason"] == "interrupted");
  here.json({"resume", "1", "--set", "fit.epochs=1"});
  here.wait("1");
  CHECK(events_of(here.show("1"), "restarted").size() == 1);
}

TEST_CASE("an imported sweep that was under way resumes its trials, and what waited for it still does") {
  Sandbox there(one_slot);
  Sandbox here;
  there.write("next.toml", "after = 'grid'\n" + replay("loss = [1.0]", 1));
  there.write("grid.toml", in_shell(there, R"(test -n "$GO" || sleep 600; echo val_loss=$2)") + sweep_of(3));
  there.json({"run", "next.toml", "grid.toml", "--detach"});
  const auto has_record = [&](const char* folder) {
    return fs::exists(there.dir() / "runs" / folder / "engine-record.jsonl");
  };
  eventually("their records are written",
             [&] { return has_record("1-next") && has_record("2-grid") && has_record("3-grid"); });
  copy_runs(there, here);
  there.json({"stop", "1", "s1"});
  here.json({"import", "runs"});
  here.json({"resume", "1"});
  CHECK(here.wait("1", 3)["blocked"] == "stopped");
  here.json({"import", "runs"});
  here.environment["GO"] = "1";
  here.json({"resume", "s1", "--env", "GO"});
  CHECK(losses_of(here.json({"wait", "s1"})) == "[1.0,2.0,3.0]");
  here.wait("1");
}

TEST_CASE("import follows a folder that has been moved") {
  Sandbox box;
  box.run(in_shell(box, "echo val_loss=3"));
  fs::rename(box.dir() / "runs", box.dir() / "archive");
  CHECK(box.json({"import", "archive"})["updated"] == "[1]");
  CHECK(contains(box.engine({"logs", "1"}).out, "val_loss=3"));
  CHECK(losses_of(box.json({"rerun", "1"})) == "[3.0]");
}

TEST_CASE("import takes the folders that it can, says why not the rest, and trusts no path in them") {
  Sandbox there;
  Sandbox here;
  for (int run = 0; run < 4; ++run) there.run(in_shell(there, "echo val_loss=1"), {"--name", "a"});
  copy_runs(there, here);
  const auto record = [&](int id) { return fmt("runs/{}-a/engine-record.jsonl", id); };
  const auto text = [&](int id) { return read_file(here.dir() / record(id)); };
  here.write(record(1), text(1).substr(0, text(1).size() - 20));
  here.write(record(2), replace_all(text(2), "{\"version\":1", "{\"version\":2"));
  fs::remove(here.dir() / record(3));
  here.write("thesis/draft.tex", "precious");
  here.write(record(4),
             replace_all(text(4), R"("data_pins":"")", fmt(R"("data_pins":"{}")", (here.dir() / "thesis").string())));

  const Json result = here.json({"import", "runs", "nowhere", "thesis"}, 1);
  CHECK(result["runs"] == "[4]");
  for (const char* cause :
       {"damaged or cut short", "a newer engine", "has no engine-record.jsonl", "no such folder", "holds none"})
    CHECK(contains(result["refusals"].text(), cause));
  here.json({"rm", "4"});
  CHECK(fs::exists(here.dir() / "thesis/draft.tex"));
}

}  // namespace
}  // namespace engine::test
