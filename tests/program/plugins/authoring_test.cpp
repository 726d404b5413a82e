#include "support/experiments.hpp"

namespace engine::test {
namespace {

std::string verdicts(const Sandbox& box, const Words& words, int status) {
  Words all{"plugins", "--test"};
  all.insert(all.end(), words.begin(), words.end());
  return box.json(all, status).pluck("result").text();
}

TEST_CASE("plugins --test passes sound plugins, and leaves no run behind") {
  const Sandbox box;
  for (const char* plugin : {"replay", "frozen_model", "reduce_lr_on_plateau", "new_callback"}) {
    CHECK(verdicts(box, {plugin}, 0) == R"(["passed","passed","passed","passed","passed","passed"])");
  }
  CHECK(verdicts(box, {"forgetful"}, 0).ends_with(R"("passed","skipped"])"));
  CHECK(box.json({"ls"}).size() == 0);
}

TEST_CASE("plugins --test finds a thread at load, a crash, and state that is not saved") {
  const Sandbox box;
  CHECK(verdicts(box, {build_directory() / "tests/foreign/threaded.so"}, 1) ==
        R"(["passed","failed","passed","passed","passed","skipped"])");
  CHECK(verdicts(box, {"unruly", "--with", box.write("a.toml", unruly("fault = 'crash'"))}, 1) ==
        R"(["passed","passed","passed","failed"])");
  CHECK(verdicts(box,
                 {"recorder", "--with", box.write("a.toml", replay("", 1) + callback("recorder", "counts = true"))}, 1)
            .ends_with(R"("passed","failed"])"));
  box.json({"plugins", "--test", build_directory() / "tests/foreign/from_the_future.so"}, 2);
}

TEST_CASE("the tutorial's model reads its own data") {
  Sandbox box;
  box.write("points.txt", "0 1\n1 3\n2 5\n-1 -1\n");
  const Json run = box.run("[model]\nplugin = 'line_fit'\n[data]\npoints = 'points.txt'\n[fit]\nepochs = 200");
  CHECK(std::abs(run["metrics"]["slope"].number() - 2) < 1e-6);
  CHECK(!contains(verdicts(box, {"line_fit", "--with", "experiment1.toml"}, 0), "skipped"));
  box.json({"predict", "1", "--data", box.write("new.txt", "10\n-3\n"), "--out", "out.csv"});
  CHECK(read_file(box.dir() / "out.csv") == "y\n21\n-5\n");
}

TEST_CASE("new writes a project under the name that it is given, and overwrites nothing") {
  const Sandbox box;
  CHECK(box.json({"new", "callback", "goal"})["commands"].at(2) == "engine run goal/experiment.toml");
  CHECK(contains(read_file(box.dir() / "goal/goal.cpp"), "\"goal\""));
  const Json run = box.json({"run", "goal/experiment.toml", "--set", "callbacks.goal.plugin=new_callback"}).at(0);
  CHECK(run["reason"] == "good_enough");
  CHECK(run["epoch"] == 3);
  box.json({"new", "model", "goal"}, 2);
  box.json({"new", "model", "../$(oops)"}, 2);
  box.json({"new", "modle", "a"}, 2);
}

TEST_CASE("a rebuilt plugin is used by the next run, and one in flight is unharmed") {
  Sandbox box;
  box.write("mine.so", read_file(build_directory() / "tests/plugins/unruly.so"));
  const std::string id = box.submit(unruly("until = 'go'"), {"--set", "model.plugin=mine.so"});
  box.once_at_step(id);
  fs::copy_file(build_directory() / "tests/plugins/frozen_model.so", box.dir() / "mine.so",
                fs::copy_options::overwrite_existing);
  CHECK(box.run("[model]\nplugin = 'mine.so'")["metrics"]["total"] == 6);
  box.write("go", "");
  CHECK(box.wait(id)["attempts"] == 1);
}

TEST_CASE("debug runs an experiment in the foreground, under another program") {
  const Sandbox box;
  const Outcome fine = box.engine({"debug", box.write("a.toml", unruly("print = 'UNDER'")), "--", "env", "UNDER=this"});
  CHECK(fine.status == 0);
  CHECK(fine.out == "[this]\n");
  CHECK(contains(fine.err, "epoch 1"));
  CHECK(box.engine({"debug", "a.toml", "--set", "model.fault=throw"}).status == 1);
  CHECK(box.engine({"debug", "a.toml", "--set", "model.fault=exit"}).status == 7);
  CHECK(box.json({"ls"}).size() == 0);
}

TEST_CASE("show says what made a run", "[torch]") {
  Sandbox box;
  const auto git = [&](Words words) {
    words.insert(words.begin(), {"/usr/bin/env", "git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-c",
                                 "commit.gpgsign=false"});
    return std::string(trim(Process(words, box.environment, box.dir()).wait().out));
  };
  const std::string experiment = network(mlp_layers(4), "max_steps = 1");
  box.write("a.toml", experiment);
  git({"init"});
  git({"add", "a.toml"});
  git({"commit", "-m", "Start"});
  box.json({"run", "a.toml"});
  box.json({"run", box.write("a.toml", experiment + "epochs = 2")});
  const Json made = box.show("1")["provenance"];
  CHECK(made["git"]["commit"].text() == git({"rev-parse", "HEAD"}));
  CHECK(made["git"]["dirty"] == "false");
  CHECK(box.show("2")["provenance"]["git"]["dirty"] == "true");
  CHECK(made["runtime"].text().starts_with("libtorch 2."));
  CHECK(made["plugins"]["sequential"].text() ==
        sha256(read_file(build_directory() / "lib/engine/plugins/sequential.so")));
  CHECK(made["inputs"]["fashion-mnist"].text().size() == 64);
}

TEST_CASE("bash completes commands, flags and runs") {
  Sandbox box;
  box.run(replay("loss = [1]", 1) + "[sweep.parameters]\nseed = [1, 2]");
  box.write("completion", box.engine({"completion", "bash"}).out);
  const auto complete = [&](Words words) {
    words.insert(words.begin(),
                 {"/usr/bin/env", "bash", "-c",
                  R"(source completion; COMP_WORDS=("$0" "$@"); COMP_CWORD=$#; _engine; echo "${COMPREPLY[*]}")",
                  build_directory() / "bin/engine"});
    return Process(words, box.environment, box.dir()).wait().out;
  };
  CHECK(complete({"ea"}) == "early-stop\n");
  CHECK(complete({"stop", "--f"}) == "--force\n");
  CHECK(complete({"stop", ""}) == "1 2 s1\n");
}

}  // namespace
}  // namespace engine::test
