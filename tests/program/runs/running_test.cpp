#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "os/socket.hpp"
#include "support/experiments.hpp"

namespace engine::test {
namespace {

TEST_CASE("a run reports its result in the documented shape") {
  Sandbox box;
  box.write("curve.toml",
            "tags = ['a']\n" + replay("loss = [0.9, 0.5], val_loss = [0.8, 0.4, 0.6]", 3, "steps_per_epoch = 4"));
  const Json run = box.json({"run", "curve.toml"}).at(0);
  CHECK(run["id"] == 1);
  CHECK(run["kind"] == "fit");
  CHECK(run["name"] == "curve");
  CHECK(run["sweep"].is_null());
  CHECK(run["state"] == "completed");
  CHECK(run["pid"].is_null());
  CHECK(run["devices"] == R"(["cpu"])");
  CHECK(run["epoch"] == 3);
  CHECK(run["step"] == 12);
  CHECK(run["attempts"] == 1);
  CHECK(run["metrics"] == R"({"loss":0.5,"learning_rate":0.001,"val_loss":0.6})");
  CHECK(run["best"]["epoch"] == 2);
  CHECK(run["weights_epoch"] == 3);
  CHECK(run["memory"]["measured"].number() > 0);
  CHECK(run["memory"]["reserved"].number() >= run["memory"]["peak"].number());
  CHECK(run["ended_at"].number() >= run["started_at"].number());
  CHECK(folder_of(run) == box.dir() / "runs" / "1-curve");
  CHECK(epoch_in(folder_of(run) / "weights.safetensors") == 3);
  CHECK(epoch_in(folder_of(run) / "best.safetensors") == 2);

  const Json epochs = box.json({"metrics", "curve"});
  CHECK(epochs.pluck("epoch") == "[1,2,3]");
  CHECK(epochs.pluck("step") == "[4,8,12]");
  CHECK(epochs.pluck("val_loss") == "[0.8,0.4,0.6]");
}

TEST_CASE("hooks are called in Keras's order") {
  Sandbox box;
  box.run(replay("val_loss = [1]", 1, "steps_per_epoch = 2") + callback("recorder"));
  CHECK(box.file_of("1", "recorder.log") ==
        "train_begin\nepoch_begin\nbatch_begin\nbatch_end\nbatch_begin\nbatch_end\nvalidation_begin\nvalidation_"
        "end\nepoch_end\n"
        "stop_requested finished\ntrain_end 1 finished\n");
}

TEST_CASE("extends merges tables and replaces arrays, and --set has the last word") {
  Sandbox box;
  box.write("shared/base.toml", "name = 'base'\ntags = ['old']\n" + replay("loss = [3, 2]", 2, "steps_per_epoch = 5") +
                                    callback("stop_file", "path = 'HALT'"));
  box.write("child.toml", "extends = 'shared/base.toml'\ntags = ['new']\n[model.metrics]\nval_loss = [1]\n");
  const Json checked = box.json({"check", "child.toml", "--set", "fit.epochs=4", "--set", "model.metrics.loss=[7, 8]",
                                 "--set", "callbacks.terminate_on_nan.enabled=false"});
  const Json experiment = checked.at(0)["experiment"];
  CHECK(experiment["name"] == "child");
  CHECK(experiment["tags"] == R"(["new"])");
  CHECK(experiment["model"]["metrics"] == R"({"loss":[7.0,8.0],"val_loss":[1.0]})");
  CHECK(experiment["model"]["steps_per_epoch"] == 5);
  CHECK(experiment["fit"]["epochs"] == 4);
  CHECK(experiment["callbacks"].at(0)["path"].text() == box.dir() / "shared" / "HALT");
  CHECK(experiment["callbacks"].at(1)["enabled"] == "false");
  CHECK(box.json({"check", "child.toml", "--set", "name=2024"}).at(0)["name"].raw() == "2024");
  CHECK(box.json({"ls"}).size() == 0);
}

TEST_CASE("a run's experiment.toml reruns as it is") {
  Sandbox box;
  const Json first =
      box.run("name = 'say \"hi\" \\'\n" + replay("val_loss = [0.3, nan, inf, 1], 'odd name' = [1e-7]", 4) +
              callback("early_stopping", "patience = 9"));
  const Json second = box.json({"run", folder_of(first) / "experiment.toml"}).at(0);
  CHECK(second["name"] == first["name"]);
  CHECK(box.file_of("2", "experiment.toml") == box.file_of("1", "experiment.toml"));
  CHECK(box.json({"metrics", "2"}).pluck("val_loss") == "[0.3,null,null,1.0]");
}

TEST_CASE("max_steps and steps_per_epoch bound a run") {
  Sandbox box;
  box.run(replay("loss = [1]", 10, "steps_per_epoch = 100") + "steps_per_epoch = 4\nmax_steps = 10");
  CHECK(box.json({"metrics", "1"}).pluck("step") == "[4,8,10]");
  CHECK(box.show("1")["progress"] == 1.0);
}

TEST_CASE("progress is the way to the nearer of epochs and max_steps") {
  Sandbox box;
  const std::string run = replay("loss = [1]", 4, "steps_per_epoch = 10");
  const std::string stop = callback("stop_at_step", "step = 15");
  CHECK(box.run(run + stop, {}, 3)["progress"] == 0.375);
  CHECK(box.run(run + "max_steps = 20" + stop, {}, 3)["progress"] == 0.75);
  CHECK(box.run(run + "max_steps = 1000" + stop, {}, 3)["progress"] == 0.375);
  box.json({"resume", "2", "--set", "fit.max_steps=30"});
  CHECK(box.wait("2")["step"] == 30);
  CHECK(box.show("2")["progress"] == 1.0);
}

TEST_CASE("an experiment is UTF-8, with or without a byte-order mark") {
  Sandbox box;
  const std::string text = "name = 'run'\r\n[model]\r\nplugin = 'replay'\r\n";
  std::string wide = "\xFF\xFE";
  for (const char letter : text) wide += {letter, '\0'};
  const Json plain = box.json({"check", box.write("a.toml", text)}).at(0)["experiment"];
  CHECK(box.json({"check", box.write("b.toml", "\xEF\xBB\xBF" + text)}).at(0)["experiment"] == plain);
  const auto refusal = [&](const std::string& bytes) {
    return box.json({"check", box.write("c.toml", bytes)}, 2)["error"]["message"].text();
  };
  CHECK(contains(refusal(wide), "c.toml:1: this is not text in UTF-8. Save the file as UTF-8."));
  CHECK(contains(refusal(wide.substr(2)), "c.toml:1: this is not text in UTF-8."));
  CHECK(contains(refusal(text + "# caf\xE9\r\n"), "c.toml:4: this is not text in UTF-8."));
}

TEST_CASE("piped progress is plain lines, and ends with a table") {
  Sandbox box;
  const Outcome outcome = box.engine({"run", box.write("curve.toml", replay("loss = [0.5, 0.25]", 2))});
  CHECK(outcome.status == 0);
  CHECK(contains(outcome.out, "1 curve: epoch 2/2"));
  CHECK(contains(outcome.out, "loss: 0.2500"));
  CHECK(contains(outcome.out, "ID  NAME"));
  CHECK(outcome.out.find_first_of("\x1b\r") == std::string::npos);
}

TEST_CASE("a terminal gets Keras's progress bar for one run, and a line each for several") {
  Sandbox box;
  box.environment["TERM"] = "xterm";
  const auto on_terminal = [&](const Words& words) {
    const Fd terminal(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    REQUIRE(::unlockpt(terminal.get()) == 0);
    Fd its_end = open_file(::ptsname(terminal.get()), O_RDWR | O_NOCTTY);
    Process process = box.start(words, its_end.get());
    its_end = Fd();
    std::string shown;
    while (read_some(terminal.get(), shown)) {
    }
    CHECK(process.wait().status == 0);
    return shown;
  };
  const std::string slow = replay("loss = [0.5]", 2, "steps_per_epoch = 50\nstep_time = '10ms'");
  const std::string one = on_terminal({"run", box.write("a.toml", slow)});
  CHECK(contains(one, "Epoch 2/2"));
  CHECK(contains(one, "50/50 ━━━━━━━━━━━━━━━━━━━━ "));
  CHECK(contains(one, "/step - loss: 0.5000"));
  const std::string several = on_terminal({"run", "a.toml", box.write("b.toml", slow)});
  CHECK(contains(several, "2 a  cpu"));
  CHECK(contains(several, "3 b  cpu"));
  CHECK(!contains(several, "Epoch"));
}

TEST_CASE("a name cannot steer a terminal or leave the runs folder") {
  Sandbox box;
  const Json run = box.run("name = \"../\\u001b[31m'; DROP TABLE runs; --\"\n" + replay("", 1));
  CHECK(folder_of(run).parent_path() == box.dir() / "runs");
  for (const Words& words : {Words{"ls"}, Words{"show", run["name"].text()}, Words{"show", "\x1b[31m"}}) {
    const Outcome outcome = box.engine(words);
    CHECK(!contains(outcome.out + outcome.err, "\x1b"));
    CHECK(contains(outcome.out + outcome.err, "\\x1b[31m"));
  }
}

TEST_CASE("ls filters, and shows only the latest ended runs unless asked") {
  Sandbox box;
  box.run("tags = ['x', 'y']\n" + replay("loss = [nan]", 1), {}, 1);
  box.run(replay("loss = [1]", 1) +
          "[sweep.parameters]\nseed = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n'fit.epochs' = [1, 2]");
  const std::string live = box.submit(endless());
  CHECK(box.json({"ls"}).size() == 21);
  CHECK(box.json({"ls", "--all"}).size() == 24);
  CHECK(box.json({"ls", "--tag", "y"}).pluck("id") == "[1]");
  CHECK(box.json({"ls", "--state", "failed"}).pluck("id") == "[1]");
  box.once_at_step(live);
  CHECK(box.json({"ls", "--state", "running"}).pluck("id") == "[24]");
  CHECK(contains(box.engine({"ls", "--state", "runing"}).err, "Did you mean 'running'?"));
}

TEST_CASE("a name means the one live run, or for looking the newest") {
  Sandbox box;
  box.run("name = 'same'\n" + replay("", 1));
  box.submit("name = 'same'\n" + endless());
  CHECK(box.show("same")["id"] == 2);
  box.submit("name = 'same'\n" + endless());
  CHECK(contains(box.json({"stop", "same"}, 2)["error"]["message"].text(), "2, 3"));
  box.json({"stop", "3"});
  CHECK(box.json({"stop", "same"}).pluck("id") == "[2]");
  CHECK(box.show("same")["id"] == 3);
  CHECK(contains(box.json({"show", "sane"}, 1)["error"]["message"].text(), "Did you mean 'same'?"));
}

TEST_CASE("rm deletes an ended run and its folder, and its id is not used again") {
  Sandbox box;
  const Json run = box.run(replay("", 1));
  const std::string live = box.submit(endless());
  box.json({"rm", "1", live}, 1);
  CHECK(fs::exists(folder_of(run)));
  box.json({"stop", live});
  box.json({"rm", "1", live});
  CHECK(!fs::exists(folder_of(run)));
  box.json({"show", "1"}, 1);
  box.json({"shutdown"});
  CHECK(box.run(replay("", 1))["id"] == 3);
}

TEST_CASE("another ENGINE_HOME's folder of the same name is left alone") {
  Sandbox box;
  box.write("runs/1-curve/weights.safetensors", "someone else's");
  CHECK(folder_of(box.run("name = 'curve'\n" + replay("", 1))) == box.dir() / "runs" / "1-curve.2");
  box.json({"rm", "1"});
  CHECK(read_file(box.dir() / "runs/1-curve/weights.safetensors") == "someone else's");
}

TEST_CASE("run --skip-completed leaves out what has completed with the same settings") {
  Sandbox box;
  box.json({"run", box.write("a.toml", replay("", 1))});
  CHECK(box.json({"run", "a.toml", box.write("b.toml", replay("", 2)), "--skip-completed"}).pluck("name") ==
        R"(["b"])");
  CHECK(box.json({"run", "a.toml", "b.toml", "--skip-completed"}).size() == 0);
  CHECK(box.json({"run", "a.toml", "--skip-completed", "--set", "seed=1"}).size() == 1);
}

TEST_CASE("the submitter's environment and umask reach the run, and the environment is not stored") {
  Sandbox box;
  box.json({"ls"});
  box.environment["A_SECRET"] = "swordfish";
  const mode_t before = ::umask(027);
  const Json run = box.run(unruly("print = 'A_SECRET'"));
  ::umask(before);
  CHECK(contains(box.engine({"logs", "1"}).out, "[swordfish]"));
  CHECK(fs::status(folder_of(run)).permissions() == static_cast<fs::perms>(0750));
  CHECK(fs::status(folder_of(run) / "weights.safetensors").permissions() == static_cast<fs::perms>(0640));
  CHECK(fs::status(box.home()).permissions() == fs::perms::owner_all);
  box.json({"shutdown"});
  CHECK(!contains(read_file(box.home() / "engine.db"), "swordfish"));
}

TEST_CASE("logs -f follows a run to its end") {
  Sandbox box;
  const std::string id = box.submit(unruly("until = 'go'"));
  Process follower = box.start({"logs", id, "-f"});
  eventually("the log begins", [&] { return contains(follower.output_so_far(), "Attempt 1"); });
  box.write("go", "");
  CHECK(contains(follower.wait().out, "Ended: finished"));
}

TEST_CASE("a run keeps the build of the plugin that it was submitted with") {
  Sandbox box;
  fs::copy_file(build_directory() / "lib/engine/plugins/replay.so", box.dir() / "mine.so");
  const std::string id =
      box.submit(replay("", 2, "steps_per_epoch = 300\nstep_time = '2ms'"), {"--set", "model.plugin=./mine.so"});
  box.once_at_step(id);
  box.json({"shutdown"});
  box.write("mine.so", "a build that went wrong");
  box.json({"resume", id});
  CHECK(box.wait(id)["step"] == 600);
}

TEST_CASE("every command has --help, and plugins describes each key") {
  Sandbox box;
  for (const char* verb : {"run",     "check",   "stop", "early-stop", "pause",      "resume", "set",
                           "send",    "wait",    "ls",   "show",       "metrics",    "logs",   "rm",
                           "devices", "plugins", "new",  "debug",      "completion", "serve",  "shutdown"}) {
    const Outcome help = box.engine({verb, "--help"});
    CHECK(help.status == 0);
    CHECK(contains(help.out, "--json"));
  }
  CHECK(contains(box.engine({"stpo"}).err, "Did you mean 'stop'?"));
  CHECK(box.engine({"stop"}).status == 2);
  box.environment.erase("ENGINE_PLUGIN_PATH");
  CHECK(contains(box.json({"plugins"}).pluck("name").text(), "early_stopping"));
  CHECK(contains(box.engine({"plugins", "early_stopping"}).out, "restore_best_weights"));
  CHECK(contains(box.engine({"plugins", "replay"}).out, "steps_per_epoch"));
}

TEST_CASE("serve runs in the foreground, and pauses its runs when it is told to end") {
  Sandbox box;
  Process server = box.start({"serve"});
  eventually("it listens", [&] { return contains(server.output_so_far(), "Listening"); });
  CHECK(box.engine({"serve"}).status == 1);
  const std::string id = box.submit(endless());
  box.once_at_step(id);
  server.signal(SIGTERM);
  CHECK(server.wait().status == 0);
  CHECK(box.show(id)["state"] == "paused");
}

TEST_CASE("the socket speaks JSON lines, and survives nonsense") {
  Sandbox box;
  box.json({"ls"});
  const Fd socket = connect_to(box.home() / "control.sock");
  const json::value submission{
      {"id", "mine"},
      {"op", "submit"},
      {"caller", {{"directory", box.dir().string()}}},
      {"experiments", json::array{parse_json(R"({"tree": {"model": {"plugin": "replay"}}})")}}};
  write_all(
      socket.get(),
      "not json\n[]\n{\"op\": \"stop\", \"targets\": 5}\n{\"op\": \"subscribe\"}\n" + dump_json(submission) + "\n",
      "the socket");
  std::string heard;
  while (!(contains(heard, R"("state":"completed")") && contains(heard, R"("id":"mine")")) &&
         read_some(socket.get(), heard)) {
  }
  CHECK(count_in(heard, R"("error":{"status":2)") == 3);
  CHECK(contains(heard, R"({"id":"mine","result":{"runs":[1],"sweeps":[]}})"));
  CHECK(contains(heard, R"({"event":"epoch")"));
}

}  // namespace
}  // namespace engine::test
