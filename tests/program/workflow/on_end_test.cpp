#include <csignal>

#include "support/scripts.hpp"

namespace engine::test {
namespace {

std::string calling(const std::string& script) { return fmt("on_end = ['sh', '-c', '{}']\n", script); }

std::vector<Json> once_told(const Sandbox& box, size_t count) {
  const auto told = [&] { return try_read_file(box.dir() / "told").value_or(""); };
  eventually(fmt("on_end has been called {} times", count), [&] { return count_in(told(), "\n") >= count; });
  std::vector<Json> calls;
  for (const std::string& line : split(trim(told()), '\n')) calls.emplace_back(parse_json(line));
  return calls;
}

TEST_CASE("on_end is told once of a run and of a whole sweep, with their values as data") {
  Sandbox box(calling("cat >> told; echo \"$ENGINE_NAME $TOKEN\" >> names"));
  box.environment["TOKEN"] = "secret";
  const std::string name = "$(touch hacked); `touch hacked`";
  box.run(replay("val_loss = [0.25]", 1), {"--name", name});
  CHECK(once_told(box, 1).at(0)["name"].text() == name);
  box.json(
      {"run", box.write("a.toml", replay("val_loss = [0.5, 0.4]", 1) + "[sweep.parameters]\n'fit.epochs' = [1, 2]")});
  CHECK(once_told(box, 2).at(1)["best"]["mean"] == 0.4);
  box.run("on_end = []\n" + replay("val_loss = [0.25]", 1));
  const std::string id = box.submit(endless());
  box.once_at_step(id);
  box.json({"pause", id});
  box.json({"stop", id});

  const auto calls = once_told(box, 3);
  REQUIRE(calls.size() == 3);
  CHECK(calls.at(2)["state"] == "stopped");
  CHECK(read_file(box.dir() / "names").starts_with(name + " secret\n"));
  CHECK(!fs::exists(box.dir() / "hacked"));
}

TEST_CASE("on_end holds up no run, and is not repeated when its supervisor dies during the call") {
  Sandbox box(one_slot);
  box.run(calling("echo >> begun; until test -e go; do sleep 0.05; done; cat >> told") + replay("loss = [1.0]", 1));
  eventually("it has begun", [&] { return fs::exists(box.dir() / "begun"); });
  box.run(replay("loss = [1.0]", 1));
  const int first = box.supervisor_pid();
  ::kill(first, SIGKILL);
  eventually("another has started", [&] { return box.supervisor_pid() != 0 && box.supervisor_pid() != first; });
  box.write("go", "");
  once_told(box, 1);
  eventually("the call is forgotten", [&] { return fs::is_empty(box.home() / "on_end"); });
  CHECK(read_file(box.dir() / "begun") == "\n");
}

TEST_CASE("on_end is told of a run that ended while there was no supervisor") {
  Sandbox box("max_restarts = 0");
  const std::string id = box.submit(calling("cat >> told") + unruly("until = 'go'"));
  const int64_t worker = box.once_at_step(id)["pid"].integer();
  ::kill(box.supervisor_pid(), SIGKILL);
  box.write("go", "");
  eventually("the worker has gone", [&] { return !is_alive(worker); });
  CHECK(!fs::exists(box.dir() / "told"));
  box.json({"ls"});
  CHECK(once_told(box, 1).at(0)["state"] == "completed");
}

TEST_CASE("on_end is found beside its file, may leave work in the background, and says when it fails") {
  Sandbox box;
  const std::string file = box.write("stages/a.toml", "on_end = ['notify.sh']\n" + replay("loss = [1.0]", 1));
  CHECK(contains(box.engine({"run", file}).err, "there is no program 'notify.sh' beside the file or on the PATH"));
  box.write("stages/notify.sh", "#!/bin/sh\n(sleep 0.3; echo 1 >> told) &\necho no route to host >&2; exit 6");
  CHECK(contains(box.engine({"run", file}).err, "chmod +x"));
  fs::permissions(box.dir() / "stages/notify.sh", fs::perms::owner_all);
  box.json({"run", file});
  once_told(box, 1);
  CHECK(box.once("1", "warning", "Its on_end exited with status 6. no route to host")["state"] == "completed");
}

}  // namespace
}  // namespace engine::test
