#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "store/schema.hpp"
#include "support/experiments.hpp"
#include "support/failing_disk.hpp"

namespace engine::test {
namespace {

std::string complaint(const Sandbox& box, const Words& words) { return box.json(words, 1)["error"]["message"].text(); }

TEST_CASE("a damaged or newer database is refused, and left as it is") {
  Sandbox box;
  box.run(replay("", 1));
  box.json({"shutdown"});
  const fs::path file = box.home() / "engine.db";
  const std::string whole = read_file(file);
  constexpr size_t page = 4096;
  constexpr size_t user_version = 63;
  const auto with = [&](size_t at, const std::string& bytes) {
    return std::string(whole).replace(at, bytes.size(), bytes);
  };
  const std::vector<std::pair<std::string, const char*>> cases{
      {with(user_version, "c"), "newer engine"},
      {with(user_version, std::string(1, '\0')), "not the engine's"},
      {with(0, "junk"), "left as it is"},
      {with(3 * page, std::string(page, 'x')), "left as it is"},
      {whole.substr(0, whole.size() / 2), "left as it is"},
      {whole.substr(0, 50), "left as it is"},
      {"", "it is empty"}};
  for (const auto& [bytes, words] : cases) {
    box.write(file, bytes);
    CHECK(contains(complaint(box, {"run", "experiment1.toml"}), words));
    CHECK(read_file(file) == bytes);
  }
  fs::remove(file);
  CHECK(box.json({"ls"}).size() == 0);
}

TEST_CASE("once a damaged record is met, nothing more is written") {
  Sandbox box;
  box.run(replay("", 1));
  box.json({"shutdown"});
  const fs::path file = box.home() / "engine.db";
  const std::string bytes = replace_all(read_file(file), R"("kind":"fit")", R"("kind"!"fit")");
  box.write(file, bytes);
  CHECK(contains(complaint(box, {"ls"}), "engine.db is damaged"));
  CHECK(contains(complaint(box, {"run", "experiment1.toml"}), "engine.db is damaged"));
  CHECK(!fs::exists(box.dir() / "runs" / "2-experiment1"));
  const int supervisor = box.supervisor_pid();
  box.engine({"shutdown"});
  eventually("it has left", [&] { return !is_alive(supervisor); });
  CHECK(read_file(file) == bytes);
}

TEST_CASE("a database is migrated whole, or not at all") {
  Sandbox box;
  box.run(replay("", 1));
  box.json({"shutdown"});
  const std::string file = box.home() / "engine.db";
  std::vector<SchemaStep> steps(schema_steps().begin(), schema_steps().end());
  steps.push_back({"ALTER TABLE runs ADD COLUMN shouted TEXT; UPDATE runs SET shouted = upper(name)"});
  steps.push_back({"UPDATE nonesuch SET x = 1"});
  CHECK_THROWS_WITH(open_database(file, steps), Catch::Matchers::ContainsSubstring("nonesuch"));
  CHECK(box.run(replay("", 1))["id"] == 2);
  box.json({"shutdown"});

  steps.pop_back();
  CHECK(open_database(file, steps).integer("SELECT id FROM runs WHERE shouted = 'EXPERIMENT2'") == 2);
  CHECK(contains(complaint(box, {"ls"}), "newer engine"));
}

TEST_CASE("on a full disk runs can be seen and stopped, no new one is taken, and all is recorded once there is room") {
  Sandbox box;
  const FailingDisk disk(box);
  Process server = box.start({"serve"});
  eventually("it listens", [&] { return contains(server.output_so_far(), "Listening"); });
  const std::string id = box.submit(endless(10));
  box.once_at_step(id);
  disk.fill(box.home() / "engine.db");
  const std::string said = complaint(box, {"stop", id});
  CHECK(contains(said, "not on disk"));
  CHECK(contains(said, "disk is full"));
  const Json stopped = box.json({"ls"});
  CHECK(stopped.pluck("state") == R"(["stopped"])");
  CHECK(contains(complaint(box, {"run", "experiment1.toml"}), "disk is full"));

  disk.mend();
  box.wait(id, 3);
  server.signal(SIGKILL);
  server.wait();
  CHECK(box.json({"ls"}) == stopped);
  CHECK(std::cmp_equal(box.json({"metrics", id}).size(), stopped.at(0)["epoch"].integer()));
}

TEST_CASE("a home that is full or read-only from the start is named, and is whole afterwards") {
  Sandbox box;
  const FailingDisk disk(box);
  disk.fill(box.home() / "engine.db");
  CHECK(contains(complaint(box, {"serve"}), "disk is full"));
  disk.make_read_only(box.home());
  CHECK(contains(complaint(box, {"ls"}), "Permission denied"));
  disk.mend();
  CHECK(box.run(replay("", 1))["state"] == "completed");
}

TEST_CASE("an outside reader that keeps its place in the database holds up nothing") {
  Sandbox box;
  box.run(replay("", 1));
  Sqlite reader(box.home() / "engine.db");
  reader.script("BEGIN");
  CHECK(reader.integer("SELECT count(*) FROM runs") == 1);
  CHECK(box.run(replay("", 200))["state"] == "completed");
  box.json({"shutdown"});
  CHECK(box.run(replay("", 1))["id"] == 3);
  CHECK(reader.integer("SELECT count(*) FROM runs") == 1);
  reader.script("COMMIT");
  CHECK(reader.integer("SELECT count(*) FROM runs") == 3);
}

}  // namespace
}  // namespace engine::test
