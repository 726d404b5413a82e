#include "store/sqlite.hpp"
#include "support/experiments.hpp"

// Nothing in a release's folder may ever change: it is what users have on their disks.
namespace engine::test {
namespace {

fs::path release1() { return source_directory() / "tests" / "compat" / "release1"; }
fs::path release2() { return source_directory() / "tests" / "compat" / "release2"; }

/// Lays a stored workspace out in a sandbox. Gives its runs, as they were listed then.
Json thaw(const Sandbox& box, const fs::path& release) {
  const auto placed = [&](const char* name) {
    return replace_all(read_file(release / name), "/PROJECT", box.dir().string());
  };
  fs::copy(release / "folders", box.dir() / "runs", fs::copy_options::recursive);
  box.write(box.home() / "engine.db", "");
  Sqlite database(box.home() / "engine.db");
  database.script(placed("engine.sql"));
  // A user has the plugins' own builds. Today's stand in for them here, and so have to read the old state too.
  database.run("SELECT key, value ->> 'hash' FROM run_specs, json_each(spec, '$.plugins')", {},
               [&](const Sqlite::Row& row) {
                 box.write(box.home() / "plugins" / fmt("{}.so", row.text(1)),
                           read_file(build_directory() / "lib" / "engine" / "plugins" / fmt("{}.so", row.text(0))));
               });
  return Json(parse_json(placed("runs.json")));
}

/// Later releases may add members.
bool holds(const json::value& now, const json::value& then) {
  if (!now.is_object() || !then.is_object()) return now == then;
  return std::ranges::all_of(then.get_object(), [&](const auto& old) {
    return now.get_object().contains(old.key()) && holds(now.at(old.key()), old.value());
  });
}

void check_unchanged(const Sandbox& box, const Json& then) {
  REQUIRE(box.json({"ls", "--all"}).size() == then.size());
  for (const Json& run : then.items()) {
    json::object now = box.show(run["id"].text()).raw().as_object();
    now["curve"] = box.json({"metrics", run["id"].text()}).raw();
    INFO(Json(now) << "\n" << run);
    CHECK(holds(now, run.raw()));
  }
}

TEST_CASE("the first release's experiment files still run", "[torch]") {
  const Sandbox box;
  fs::copy(release1() / "experiments", box.dir());
  CHECK(box.json({"run", "base.toml", "curve.toml", "script.toml", "search.toml"}).size() == 10);
  CHECK(box.json({"run", "network.toml"}, 3).at(0)["reason"] == "stop_at_step");
  for (const auto& folder : fs::directory_iterator(release1() / "folders"))
    CHECK(box.json({"check", folder.path() / "experiment.toml"}).size() == 1);
}

TEST_CASE("the first release's workspace opens whole, and its runs resume", "[torch]") {
  const Sandbox box;
  const Json then = thaw(box, release1());
  check_unchanged(box, then);
  REQUIRE(then.at(1)["state"] == "paused");

  box.json({"resume", "--all"});
  box.json({"resume", "1"});
  for (const size_t index : {0, 1}) {
    const std::string id = then.at(index)["id"].text();
    CHECK(box.wait(id)["state"] == "completed");
    CHECK(contains(events_of(box.show(id), "resumed").at(0), fmt("at step {},", then.at(index)["step"].integer())));
    CHECK(box.json({"metrics", id}).at(0) == then.at(index)["curve"].at(0));
  }
  // The callbacks' patience, and `engine set`, have carried on.
  CHECK(box.json({"metrics", "2"}).pluck("learning_rate") ==
        Json(json::array{1.0, 1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 0.5, 0.25, 0.25}));
  CHECK(count_in(box.file_of("2", "metrics.csv"), "\n") == 11);
  CHECK(box.json({"wait", "s1"}).size() == 6);
  box.json({"evaluate", "1"});
  CHECK(box.show("1")["metrics"]["test_loss"].number() > 0);
}

TEST_CASE("the second release's runs and sweeps keep the monitors and directions that they had") {
  const Sandbox box;
  fs::copy(release2() / "experiments", box.dir());
  check_unchanged(box, thaw(box, release2()));
  CHECK(box.json({"best", "dice"})["mean"] == 0.3);
  CHECK(box.show("1")["mode"] == "min");

  box.json({"resume", "s1", "--set", "sweep.trials=4"});
  box.json({"resume", "patient", "--set", "fit.epochs=9"});
  box.json({"resume", "script"});
  box.json({"wait", "s1", "patient", "script"});
  CHECK(box.json({"best", "s1"})["mean"] == 0.2);
  CHECK(box.show("patient")["epoch"] == 6);
  CHECK(box.show("patient")["weights_epoch"] == 3);
  CHECK(box.show("patient")["metrics"]["learning_rate"] == 0.00025);
  CHECK(box.show("script")["monitor"] == "loss");
  CHECK(box.json({"metrics", "script"}).pluck("seen") == "[5.0,10.0,15.0,20.0]");

  box.json({"set", "s1", "sweep.mode=max"});
  CHECK(box.json({"best", "s1"})["mean"] == 0.9);
}

}  // namespace
}  // namespace engine::test
