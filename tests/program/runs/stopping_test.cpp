#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

constexpr const char* impatient = "stop_grace = '1s'\n[[devices]]\nname = 'cpu'\nslots = 4\n";

TEST_CASE("stop ends one run at its next batch, and leaves the others going") {
  Sandbox box;
  for (int count = 0; count < 3; ++count)
    box.submit(endless() + callback("recorder") + callback("recorder", "name = 'second'"));
  for (const char* id : {"1", "3"}) box.once_at_step(id);
  const int64_t pid = box.once_at_step("2")["pid"].integer();

  const Json stopped = box.json({"stop", "2"}).at(0);
  CHECK(stopped["state"] == "stopped");
  CHECK(stopped["reason"] == "user");
  CHECK(!is_alive(pid));
  for (const char* log : {"recorder.log", "second.log"}) {
    const std::string hooks = box.file_of("2", log);
    CHECK(hooks.ends_with("batch_end\nstop_requested user\ntrain_end 0 user\n"));
    CHECK(count_in(hooks, "train_end") == 1);
    CHECK(std::cmp_equal(count_in(hooks, "batch_begin"), stopped["step"].integer()));
  }
  for (const char* id : {"1", "3"}) box.once_at_step(id, box.show(id)["step"].integer() + 1);
  CHECK(box.wait("2", 3)["state"] == "stopped");
  CHECK(box.json({"stop", "2"}).at(0)["state"] == "stopped");
}

TEST_CASE("a paused or stopped run resumes with no step missing or doubled") {
  Sandbox box;
  const std::string verb = GENERATE("pause", "stop");
  const std::string id =
      box.submit(replay("loss = [3, 2, 1]", 3, "steps_per_epoch = 300\nstep_time = '2ms'") + callback("recorder"));
  box.once_at_step(id);
  box.json({verb, id});
  CHECK(box.json({"devices"}).at(0)["reserved"] == 0);
  CHECK(box.json({"resume", "--all"}).size() == (verb == "pause" ? 1 : 0));
  if (verb == "stop") box.json({"resume", id});
  CHECK(box.wait(id)["attempts"] == 2);
  CHECK(box.json({"metrics", id}).pluck("step") == "[300,600,900]");
  CHECK(count_in(box.file_of(id, "recorder.log"), "batch_end") == 900);
  CHECK(count_in(box.file_of(id, "recorder.log"), "epoch_begin") == 3);
  CHECK(contains(box.file_of(id, "output.log"), "Asked to " + verb));
  CHECK(std::ranges::count_if(fs::directory_iterator(folder_of(box.show(id)) / "checkpoints"), [](const auto& file) {
          return file.path().filename().string().starts_with("checkpoint-");
        }) == 1);
}

TEST_CASE("early-stop finishes the epoch and restores the best weights, and stop does not") {
  Sandbox box;
  const bool early = GENERATE(true, false);
  const std::string id =
      box.submit(replay("val_loss = [0.1, 0.9]", 100000, "steps_per_epoch = 100\nstep_time = '2ms'") +
                 callback("early_stopping", "patience = 100000\nrestore_best_weights = true"));
  box.once_at_step(id, 101);
  const Json run = box.json({early ? "early-stop" : "stop", id}).at(0);
  const int64_t weights = epoch_in(folder_of(run) / "weights.safetensors");
  if (early) {
    CHECK(run["state"] == "completed");
    CHECK(run["reason"] == "early_stopping");
    CHECK(run["step"].integer() == 100 * run["epoch"].integer());
    CHECK(run["weights_epoch"] == 1);
    CHECK(weights == 1);
  } else {
    CHECK(weights > 1);
  }
}

TEST_CASE("a queued run can be stopped or paused without ever starting") {
  Sandbox box("[[devices]]\nname = 'cpu'\nslots = 1");
  box.once_at_step(box.submit(endless()));
  box.submit(replay("", 1));
  CHECK(box.once("2", "reason", "waiting_for_slot")["state"] == "queued");
  box.json({"early-stop", "2"}, 1);
  CHECK(box.json({"pause", "2"}).at(0)["state"] == "paused");
  CHECK(box.json({"stop", "2"}).at(0)["attempts"] == 0);
  box.json({"stop", "1"});
  box.json({"resume", "2"});
  CHECK(box.wait("2")["state"] == "completed");
}

TEST_CASE("a plugin that hangs is killed after the grace period") {
  Sandbox box(impatient);
  const std::string id = box.submit(unruly("fault = 'hang'"));
  eventually("it hangs", [&] { return contains(box.engine({"logs", id}).out, "about to hang"); });
  const Json run = box.json({"stop", id}, 1).at(0);
  CHECK(run["state"] == "stopped");
  CHECK(contains(run["message"].text(), "grace period"));
}

TEST_CASE("a save that makes progress is given the time that it needs") {
  Sandbox box(impatient);
  const std::string id = box.submit(unruly("until = 'never'\nsave_time = '3s'"));
  box.once_at_step(id);
  const Json run = box.json({"stop", id}).at(0);
  CHECK(run["message"] == "");
  CHECK(fs::exists(folder_of(run) / "weights.safetensors"));
}

TEST_CASE("a plugin that crashes fails alone, with the cause and its last lines") {
  Sandbox box;
  const std::string neighbour = box.submit(unruly("until = 'go'"));
  box.once_at_step(neighbour);
  const Json crashed = box.run(unruly("fault = 'crash'"), {}, 1);
  CHECK(crashed["state"] == "failed");
  CHECK(crashed["reason"] == "crashed");
  CHECK(contains(crashed["message"].text(), "SIGSEGV"));
  CHECK(contains(crashed["message"].text(), "about to crash"));
  CHECK(contains(box.run(unruly("fault = 'exit'"), {}, 1)["message"].text(), "exited with status 7"));
  CHECK(contains(box.run(unruly("fault = 'garble'\nuntil = 'never'"), {}, 1)["message"].text(), "nonsense"));

  const Json threw = box.run(unruly("fault = 'throw'") + callback("recorder"), {}, 1);
  CHECK(threw["message"] == "unruly: it threw, as it was told to");
  CHECK(box.file_of(threw["id"].text(), "recorder.log").ends_with("train_end 2 error\n"));
  box.write("go", "");
  CHECK(box.wait(neighbour)["attempts"] == 1);
}

TEST_CASE("Ctrl-C stops the runs, a second kills them, and a closed terminal leaves them") {
  Sandbox box("stop_grace = '1h'\n[[devices]]\nname = 'cpu'\nslots = 4\n");
  box.write("a.toml", endless());
  {
    Process client = box.start({"run", "a.toml"});
    eventually("it runs", [&] { return contains(client.output_so_far(), "running"); });
    client.signal(SIGINT);
    CHECK(client.wait().status == 3);
    CHECK(box.show("1")["state"] == "stopped");
  }
  {
    Process client = box.start({"run", box.write("b.toml", unruly("fault = 'hang'"))});
    eventually("it hangs", [&] { return contains(box.engine({"logs", "2"}).out, "about to hang"); });
    client.signal(SIGINT);
    eventually("it is stopping", [&] { return contains(client.output_so_far(), "Stopping"); });
    client.signal(SIGINT);
    CHECK(client.wait().status == 3);
    CHECK(contains(box.show("2")["message"].text(), "killed"));
  }
  Process client = box.start({"run", "a.toml"});
  eventually("it runs", [&] { return contains(client.output_so_far(), "running"); });
  client.signal(SIGHUP);
  client.wait();
  box.once_at_step("3", box.show("3")["step"].integer() + 1);
}

TEST_CASE("no process outlives its run") {
  Sandbox box(impatient);
  const std::string how = GENERATE("completion", "Ctrl-C", "force", "crash", "supervisor killed",
                                   "supervisor killed while it hangs", "host killed", "all killed");
  INFO(how);
  Process client = box.start({"run", box.write("a.toml", unruly(fmt("until = 'go'\ngrandchild = true\nfault = '{}'",
                                                                    contains(how, "hangs") ? "hang" : "none")))});
  eventually("it runs", [&] { return contains(client.output_so_far(), "running"); });
  const auto worker = static_cast<int>(box.once_at_step("1", 0)["pid"].integer());
  eventually("it has begun", [&] { return !box.show("1")["memory"]["measured"].is_null(); });
  const int grandchild = std::stoi(box.file_of("1", "grandchild.pid"));
  const int supervisor = box.supervisor_pid();
  const auto hosts = children_of(supervisor);
  REQUIRE(is_alive(grandchild));

  if (how == "completion") box.write("go", "");
  if (how == "Ctrl-C") client.signal(SIGINT);
  if (how == "crash") ::kill(worker, SIGKILL);
  if (how == "host killed" || how == "all killed") {
    for (const int host : hosts) ::kill(host, SIGKILL);
  }
  if (how.starts_with("supervisor") || how == "all killed") ::kill(supervisor, SIGKILL);
  if (how == "host killed") box.once_at_step("1", box.show("1")["step"].integer() + 100);
  if (how == "force" || how == "host killed") box.json({"stop", "1", "--force"});
  if (how.starts_with("supervisor") || how == "all killed") box.engine({"stop", "1"});
  client.wait();

  eventually("they are gone", [&] { return !is_alive(worker) && !is_alive(grandchild); });
  const Json run = box.once("1", "pid", "null");
  CHECK(run["state"] != "running");
  CHECK(box.show("1")["seconds"] == run["seconds"]);
}

TEST_CASE("a model that cannot save refuses pause, and can still be stopped") {
  Sandbox box;
  const std::string id = box.submit(unruly("until = 'never'"), {"--set", "model.plugin=forgetful"});
  box.once_at_step(id);
  CHECK(contains(box.json({"pause", id}, 1)["error"]["message"].text(), "cannot save"));
  CHECK(box.json({"stop", id}).at(0)["state"] == "stopped");
  CHECK(contains(box.json({"resume", id}, 1)["error"]["message"].text(), "nothing to resume"));
}

}  // namespace
}  // namespace engine::test
