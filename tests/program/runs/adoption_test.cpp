#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <random>
#include <thread>

#include "support/python.hpp"

namespace engine::test {
namespace {

constexpr const char* pattern = "metric_patterns = { val_loss = 'val_loss=(\\S+)' }\n";
constexpr const char* until_go = R"(
import os, time
open(os.environ["PROJECT"] + "/starts", "a").write("x")
epoch = 0
while not os.path.exists(os.environ["PROJECT"] + "/go") or epoch < 3:
    epoch += 1
    print(f"val_loss={1 / epoch}")
    open(os.environ["PROJECT"] + "/epochs", "a").write("x")
    time.sleep(0.02)
)";

std::string with_slots(int slots, const std::string& settings = "") {
  return fmt("{}\n[[devices]]\nname = 'cpu'\nslots = {}\n", settings, slots);
}

size_t count_of_marks(const Sandbox& box, const char* file) {
  return try_read_file(box.dir() / file).value_or("").size();
}

void once_it_has_trained_on(const Sandbox& box) {
  const size_t before = count_of_marks(box, "epochs");
  eventually("it has trained on", [&] { return count_of_marks(box, "epochs") > before + 10; });
}

/// Without any command, which would start one.
int await_successor(const Sandbox& box, int dead) {
  int successor = 0;
  eventually("another supervisor answers",
             [&] { return (successor = box.supervisor_pid()) != 0 && successor != dead; });
  return successor;
}

void crash(const Sandbox& box) {
  const int supervisor = box.supervisor_pid();
  REQUIRE(supervisor != 0);
  ::kill(supervisor, SIGKILL);
  eventually("it is dead", [&] { return !is_alive(supervisor); });
}

TEST_CASE("after a crash a script trains on, the queue carries on, and `engine run` goes on waiting") {
  Sandbox box(with_slots(1));
  box.environment["TOKEN"] = "kept";
  box.write("a.toml", script(box, until_go + std::string("assert os.environ['TOKEN'] == 'kept'")) + pattern);
  Process client = box.start({"run", "a.toml", "a.toml"});
  once_it_has_trained_on(box);
  const Json before = box.once_at_step("1", 5);
  const int first = box.supervisor_pid();
  crash(box);
  await_successor(box, first);
  once_it_has_trained_on(box);
  CHECK(box.show("1")["pid"] == before["pid"]);
  CHECK(box.show("2")["state"] == "queued");
  CHECK(box.json({"devices"}).at(0)["reserved"] == box.show("1")["memory"]["reserved"]);

  box.write("go", "");
  CHECK(client.wait().status == 0);
  CHECK(count_of_marks(box, "starts") == 2);
  CHECK(box.json({"metrics", "1"}).size() + 3 == count_of_marks(box, "epochs"));
  CHECK(events_of(box.show("1"), "adopted").size() == 1);
  eventually("the journals are gone", [&] { return fs::is_empty(box.home() / "workers"); });
}

TEST_CASE("an adopted run can be set, paused, stopped and killed") {
  Sandbox box;
  const std::string id = box.submit(endless());
  box.once_at_step(id);
  crash(box);
  box.json({"set", id, "optimizer.learning_rate=0.5"});
  SECTION("paused") { CHECK(box.json({"pause", id}).at(0)["state"] == "paused"); }
  SECTION("stopped") { CHECK(box.json({"stop", id}).at(0)["state"] == "stopped"); }
  SECTION("killed") { CHECK(box.json({"stop", id, "--force"}).at(0)["state"] == "stopped"); }
  CHECK(box.show(id)["attempts"] == 1);
}

TEST_CASE("a stop that is under way outlives the supervisor") {
  Sandbox box;
  const std::string id = box.submit(unruly("until = 'go'\nsave_time = '1s'"));
  box.once_at_step(id);
  Process stopping = box.start({"stop", id});
  once_it_prints(box, id, "Asked to stop");
  crash(box);
  CHECK(stopping.wait().status == 0);
  CHECK(box.show(id)["state"] == "stopped");
}

TEST_CASE("a fourth crash in ten minutes starts no supervisor, and the next command finds all that was done since") {
  Sandbox box(with_slots(1));
  const std::string id = box.submit(script(box, until_go) + pattern);
  const std::string queued = box.submit(replay("", 1));
  const Json run = box.once_at_step(id, 3);
  for (int restart = 0; restart < 3; ++restart) {
    const int supervisor = box.supervisor_pid();
    crash(box);
    await_successor(box, supervisor);
  }
  crash(box);
  eventually("it gives up", [&] { return contains(read_file(box.home() / "supervisor.log"), "crashed too often"); });
  once_it_has_trained_on(box);
  box.write("go", "");
  eventually("it has ended", [&] { return !is_alive(run["pid"].integer()); });
  CHECK(box.supervisor_pid() == 0);

  CHECK(box.show(id)["state"] == "completed");
  CHECK(box.json({"metrics", id}).size() == count_of_marks(box, "epochs"));
  CHECK(box.wait(queued)["state"] == "completed");
}

TEST_CASE("a trial does not wait for ever for its pruner, when there is no supervisor") {
  Sandbox box(with_slots(1, "max_restarts = 0"));
  box.submit(script(box, until_go) + pattern + "[sweep]\npruner = 'asha'\nparameters.'model.args.a' = [1]");
  once_it_has_trained_on(box);
  const Json run = box.once_at_step("1");
  crash(box);
  box.write("go", "");
  eventually("it has ended", [&] { return !is_alive(run["pid"].integer()); });
  CHECK(box.json({"wait", "s1"}).pluck("state") == R"(["completed"])");
}

TEST_CASE("no supervisor follows SIGTERM or a shutdown") {
  Sandbox box;
  box.once_at_step(box.submit(endless()));
  const int supervisor = box.supervisor_pid();
  const auto family = descendants_of(supervisor);
  if (GENERATE(true, false)) {
    ::kill(supervisor, SIGTERM);
  } else {
    box.json({"shutdown"});
  }
  eventually("all have left", [&] { return !is_alive(supervisor) && std::ranges::none_of(family, is_alive); });
  CHECK(box.supervisor_pid() == 0);
  CHECK(box.show("1")["state"] == "paused");
}

TEST_CASE("when every process has died, as at a reboot, nothing starts until it is resumed") {
  Sandbox box(with_slots(1));
  box.submit(script(box, until_go) + pattern + "[sweep.parameters]\n'model.args.a' = [1, 2]");
  once_it_has_trained_on(box);
  std::vector<pid_t> all = descendants_of(box.supervisor_pid());
  all.push_back(box.supervisor_pid());
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const pid_t pid : all) ::kill(pid, signal);
  }
  eventually("they are dead", [&] { return std::ranges::none_of(all, is_alive); });

  const Json sweep = box.show("s1");
  CHECK(sweep["reason"] == "interrupted");
  CHECK(sweep["runs"].pluck("state") == R"(["paused","paused"])");
  CHECK(!fs::exists(work_of(box.show("1")) / "train.py"));
  box.write("go", "");
  box.json({"resume", "--all"});
  CHECK(box.json({"wait", "s1"}).pluck("attempts") == "[2,1]");
}

TEST_CASE("a long run's journal stays short, and loses nothing") {
  Sandbox box;
  const std::string id = box.submit(replay("loss = [1.0]", 1000000, "steps_per_epoch = 1\nstep_time = '0.2ms'"));
  box.once_at_step(id, 6000);
  eventually("it is short", [&] { return fs::file_size(box.home() / "workers" / "1.1.journal") < 600'000; });
  crash(box);
  const Json run = box.json({"stop", id}).at(0);
  CHECK(std::cmp_equal(box.json({"metrics", id}).size(), run["epoch"].integer()));
}

TEST_CASE("an installation that is swapped under a sweep harms no trial, and its supervisor takes over") {
  Sandbox box(with_slots(2));
  const fs::path installed = box.home().parent_path() / "installed";
  const auto install = [&] {
    fs::create_directories(installed / "bin");
    fs::create_directories(installed / "lib/engine/plugins");
    for (const char* file : {"bin/engine", "bin/engine-worker", "lib/engine/python", "lib/engine/plugins/command.so",
                             "lib/engine/plugins/control.so", "lib/engine/plugins/terminate_on_nan.so"})
      fs::copy(build_directory() / file, installed / file, fs::copy_options::recursive);
    fs::create_directory_symlink(build_directory() / "lib/engine/runtime", installed / "lib/engine/runtime");
  };
  install();
  box.write("a.toml", script(box, until_go + std::string("import engine_sdk")) + pattern +
                          "[sweep.parameters]\n'model.args.a' = [1, 2, 3, 4]");
  Process client({installed / "bin/engine", "run", "a.toml"}, box.environment, box.dir());
  eventually("two have started", [&] { return count_of_marks(box, "starts") == 2; });
  const int first = box.supervisor_pid();

  fs::remove_all(installed);
  if (GENERATE(true, false)) {
    box.write("go", "");
    box.wait("1");
    CHECK(contains(box.once("3", "reason", "waiting_for_worker")["message"].text(), "being replaced"));
  }
  install();
  await_successor(box, first);
  box.write("go", "");
  CHECK(client.wait().status == 0);
  CHECK(box.show("s1")["runs"].pluck("state") == R"(["completed","completed","completed","completed"])");
  CHECK(count_of_marks(box, "starts") == 4);
}

// ENGINE_SOAK_KILLS=200 makes it a soak test.
TEST_CASE("sweeps of scripts and plugins go through the supervisor's crashes with nobody typing") {
  const std::string asked = variable(current_environment(), "ENGINE_SOAK_KILLS");
  const int kills = asked.empty() ? 15 : std::stoi(asked);
  const int trials = 2 + (kills / 3);
  constexpr int epochs = 20;
  Sandbox box(with_slots(3, "max_restarts = 10000"));
  const std::string begin = "import os, time\nopen(os.environ['PROJECT'] + '/starts', 'a').write('x')\n";
  box.write("plain.py", begin + "for epoch in range(1, 21):\n    time.sleep(0.03)\n    print(f'val_loss={epoch}')\n");
  box.write("sdk.py", begin + R"(
import engine_sdk
run = engine_sdk.current_run()
run.keep_state(save=lambda path: path.write_text("state"), load=print)
for epoch in run.epochs(20):
    time.sleep(0.03)
    run.report(val_loss=epoch)
)");
  std::vector<std::string> curve;
  std::vector<std::string> points;
  for (int number = 1; number <= std::max(epochs, trials); ++number) {
    if (number <= epochs) curve.push_back(fmt("{}.0", number));
    if (number <= trials) points.push_back(std::to_string(number));
  }
  // All are equal, so the pruner judges each report and ends none.
  const auto sweep = [&](const char* key) {
    return fmt("[sweep]\nmax_parallel = 1\npruner = 'median'\nparameters.'{}' = [{}]\n", key, join(points, ", "));
  };
  const auto command = [](const char* file) {
    return fmt("[model]\nplugin = 'command'\ncommand = ['{}', '{}']\n", plain_python(), file);
  };
  box.write("plain.toml", command("plain.py") + pattern + sweep("model.args.a"));
  box.write("sdk.toml", command("sdk.py") + sweep("model.args.a"));
  box.write("plugin.toml",
            replay(fmt("val_loss = [{}]", join(curve, ", ")), epochs, "steps_per_epoch = 10\nstep_time = '3ms'") +
                sweep("seed"));
  Process client = box.start({"run", "plain.toml", "sdk.toml", "plugin.toml"});
  eventually("they have begun", [&] { return count_of_marks(box, "starts") > 0; });

  // Its claim names it before it listens, so some blows land while it is adopting.
  std::mt19937 random(GENERATE(1));
  int last = 0;
  for (int blow = 0; blow < kills; ++blow) {
    int next = 0;
    eventually("there is another", [&] {
      const std::string claim = try_read_file(box.home() / "supervisor.json").value_or("");
      if (claim.ends_with('}')) next = member(parse_json(claim), "pid").to_number<int>();
      return next != 0 && next != last && is_alive(next);
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % (random() % 3 == 0 ? 20 : 300)));
    ::kill(last = next, SIGKILL);
  }
  CHECK(std::cmp_less(count_of_marks(box, "starts"), 2 * trials));
  CHECK(client.wait().status == 0);

  CHECK(std::cmp_equal(count_of_marks(box, "starts"), 2 * trials));
  size_t adoptions = 0;
  for (const char* id : {"s1", "s2", "s3"}) {
    const Json runs = box.show(id)["runs"];
    CHECK(std::cmp_equal(runs.size(), trials));
    for (const Json& run : runs.items()) {
      CHECK(run["state"] == "completed");
      CHECK(run["attempts"] == 1);
      CHECK(box.json({"metrics", run["id"].text()}).pluck("val_loss") ==
            Json(parse_json("[" + join(curve, ",") + "]")));
      adoptions += events_of(box.show(run["id"].text()), "adopted").size();
    }
  }
  CHECK(adoptions > 0);
  if (!asked.empty()) std::puts(fmt("{} trials, {} adoptions", 3 * trials, adoptions).c_str());
}

}  // namespace
}  // namespace engine::test
