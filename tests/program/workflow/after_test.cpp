#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "support/scripts.hpp"

namespace engine::test {
namespace {

std::string named(const std::string& name, const std::string& more = "") {
  return fmt("name = '{}'\n{}\n", name, more);
}
std::string quick() { return replay("val_loss = [0.5, 0.2, 0.4]", 3); }
std::string from(const std::string& weights) { return fmt("[init]\nweights = '{}'\n", weights); }

TEST_CASE("a chain of three survives a killed supervisor, and notifies once", "[torch]") {
  Sandbox box;
  box.write("notify.sh", "echo \"$ENGINE_ID $ENGINE_STATE\" >> told");
  const std::string net = network(mlp_layers(8), "steps_per_epoch = 20\nepochs = 2");
  box.write("tune.toml", net + from("run:train:best"));
  box.write("train.toml", named("train", "after = ['gate']") + net);
  box.submit(named("gate") + unruly("until = 'go'"));
  // In the order of a glob, which is not theirs.
  CHECK(box.json({"run", "tune.toml", "train.toml", "--detach"})["runs"] == "[2,3]");
  box.json({"evaluate", "tune", "--detach", "--set", "on_end=['sh', 'notify.sh']"});
  for (const char* id : {"2", "3", "4"}) CHECK(box.show(id)["reason"] == "waiting_for_runs");
  CHECK(box.show("2")["message"] == "It starts when 3 (train) has completed.");
  CHECK(box.show("2")["after"] == R"(["3"])");

  box.once_at_step("1");
  ::kill(box.supervisor_pid(), SIGKILL);
  box.write("go", "");
  const Json scored = box.wait("4");
  const Json tuned = box.show("2");
  CHECK(tuned["started_at"].number() >= box.show("3")["ended_at"].number());
  CHECK(read_file(tuned["experiment"]["init"]["weights"].text()) == box.file_of("3", "best.safetensors"));
  CHECK(tuned["metrics"]["test_accuracy"] == scored["metrics"]["test_accuracy"]);
  eventually("it is told", [&] { return fs::exists(box.dir() / "told"); });
  box.json({"shutdown"});
  box.json({"ls"});
  box.json({"shutdown"});
  CHECK(read_file(box.dir() / "told") == "4 completed\n");
}

TEST_CASE("when the first of a chain fails the rest say why, and go on once it is resumed and completes") {
  Sandbox box;
  box.write("a.toml", in_shell(box, "test -e " + (box.home() / "mended").string() + " && echo val_loss=1"));
  box.write("b.toml", "after = 'a'\n" + quick());
  box.write("c.toml", "after = ['b']\n" + quick() + "[sweep.parameters]\nseed = [1, 2]");
  const Json runs = box.json({"run", "a.toml", "b.toml", "c.toml"}, 1);
  CHECK(runs.pluck("state") == R"(["failed","queued"])");
  CHECK(contains(runs.at(1)["message"].text(), "It waits for 1 (a), which has failed."));
  CHECK(box.show("s1")["state"] == "queued");
  CHECK(box.show("s1")["blocked"] == "failed");
  CHECK(contains(box.engine({"ls"}).out, "s1 c: queued (waiting_for_runs). It waits for 2 (b)"));
  CHECK(contains(box.engine({"rm", "1"}).err, "2 is waiting for 1"));

  box.write(box.home() / "mended", "");
  if (GENERATE(true, false)) {
    box.json({"shutdown"});
    box.json({"resume", "--all"});
  }
  box.json({"resume", "a"});
  CHECK(box.json({"wait", "s1"}).pluck("state") == R"(["completed","completed"])");
}

TEST_CASE("a reference to a sweep that has not ended waits for its winner, as a sweep that starts from it does") {
  Sandbox box;
  box.submit(named("gate") + unruly("until = 'go'"));
  box.submit(named("search") + replay("val_loss = [0.5, 0.4, 0.3]", 3) + "[sweep.parameters]\n'fit.epochs' = [1, 3, 2]",
             {"--after", "gate"});
  const std::string next = box.submit(replay("loss = [1.0]", 1) + from("run:search:best"));
  const std::string more = box.submit(quick() + from("run:search:last") + "[sweep.parameters]\nseed = [1, 2]");
  box.write("go", "");
  box.wait(next);
  CHECK(epoch_in(box.show(next)["experiment"]["init"]["weights"].text()) == 3);
  for (const Json& trial : box.json({"wait", more}).items())
    CHECK(epoch_in(box.show(trial["id"].text())["experiment"]["init"]["weights"].text()) == 3);
}

TEST_CASE("an evaluation of a sweep that has not ended scores each seed of its winner", "[torch]") {
  Sandbox box;
  box.submit(named("gate") + unruly("until = 'go'"));
  box.submit(network(mlp_layers(8), "steps_per_epoch = 30") +
                 "[sweep]\nrepeats = 2\n[sweep.parameters]\n'optimizer.learning_rate' = [0.0, 0.01]",
             {"--after", "gate"});
  CHECK(box.json({"evaluate", "s1", "--detach"})["runs"] == "[2,3]");
  box.write("go", "");
  const Json scores = box.json({"wait", "2", "3"});
  const Json winners = box.json({"best", "s1"})["runs"];
  for (size_t index = 0; index < 2; ++index)
    CHECK(box.show(winners.at(index).text())["metrics"]["test_loss"] == scores.at(index)["metrics"]["test_loss"]);
}

TEST_CASE("a script is given what an earlier one wrote, which clean then spares") {
  Sandbox box;
  box.write("first.sh", "echo 7 > model.txt; echo val_loss=9");
  box.write("second.sh", R"(echo val_loss=$(cat "${1#--from=}" "$ALSO/model.txt" | tr -d '\n'))");
  const auto running = [](const char* command) {
    return fmt("[model]\nplugin = 'command'\ncommand = ['sh', {}]\n{}", command, loss_pattern);
  };
  box.write("first.toml", running("'first.sh'"));
  box.write("second.toml",
            running("'second.sh', '--from=run:first:work/model.txt'") + "env = { ALSO = 'run:first:work' }");
  // The second time, there is an older run of that name too.
  CHECK(losses_of(box.json({"run", "first.toml", "second.toml"})) == "[9.0,77.0]");
  box.write("first.sh", "echo 8 > model.txt; echo val_loss=9");
  CHECK(losses_of(box.json({"run", "first.toml", "second.toml"})) == "[9.0,88.0]");
  CHECK(box.json({"clean", "3"})["spared"] == R"([{"id":3,"why":"4 reads its files"}])");
  CHECK(box.json({"run", "first.toml", "second.toml", "--skip-completed"}).size() == 0);
  box.write(work_of(box.show("3")) / "model.txt", "5");
  CHECK(contains(box.engine({"rerun", "4"}).err, "model.txt has changed since 4 was submitted"));
  CHECK(contains(box.json({"diff", "4", "5"})["packages"].text(), "model.txt"));
  CHECK(box.json({"clean", "3", "4", "5"})["runs"] == "[3,4,5]");
  CHECK(contains(box.engine({"rerun", "4"}).err, "whose run has since been cleaned or removed"));
  CHECK(losses_of(box.json({"run", "first.toml", "second.toml", "--skip-completed"})) == "[9.0,88.0]");
  CHECK(contains(box.engine({"run", "--", "echo", "run:first:model.txt"}).err, "run:first:work/model.txt"));
  CHECK(box.engine({"run", "--", "echo", "run:of:the:mill"}).status == 0);

  box.write("first.sh", "echo val_loss=9");
  CHECK(contains(box.json({"run", "first.toml", "second.toml"}, 1).at(1)["message"].text(), "has not written that"));
}

TEST_CASE(
    "another run's file in a command is not frozen, and a pipeline that names it is skipped once it has completed") {
  Sandbox box;
  box.write("a.toml", in_shell(box, "head -c 3000000 /dev/urandom > model.pt; echo val_loss=1"));
  box.write("b.toml", "[model]\nplugin = 'command'\ncommand = ['wc', '-c', 'run:a:work/model.pt']");
  box.json({"run", "a.toml", "b.toml"});
  CHECK(box.json({"run", "a.toml", "b.toml", "--skip-completed"}).size() == 0);
  box.json({"run", "b.toml"});
  CHECK(contains(box.file_of("3", "output.log"), "3000000"));
  CHECK(fs::file_size(box.show("3")["provenance"]["code"]["archive"].text()) < 100'000);
}

TEST_CASE(
    "a chain that has completed is passed over by --skip-completed, and all after a link that has changed run again") {
  Sandbox box;
  box.write("a.toml", quick());
  box.write("b.toml", quick() + from("run:a:best"));
  const Words both{"run", "b.toml", "a.toml", "--skip-completed"};
  CHECK(box.json(both).size() == 2);
  CHECK(box.json(both).size() == 0);
  box.write("a.toml", "seed = 1\n" + quick());
  CHECK(box.json(both).size() == 2);
}

TEST_CASE("a waiting sweep that is finished early, and then resumed, waits again") {
  Sandbox box;
  box.submit(named("gate") + unruly("until = 'go'"));
  box.submit(quick() + "[sweep.parameters]\nseed = [1, 2]", {"--after", "gate"});
  box.json({"early-stop", "s1"});
  box.json({"wait", "s1"}, 1);
  box.json({"resume", "s1"});
  CHECK(box.show("s1")["state"] == "queued");
  box.write("go", "");
  CHECK(box.json({"wait", "s1"}).size() == 2);
}

TEST_CASE("an after that could never be met is refused, and nothing is submitted") {
  Sandbox box;
  const auto refusal = [&](const std::string& after_a, const std::string& after_b) {
    const Outcome outcome = box.engine(
        {"run", box.write("a.toml", after_a + "\n" + quick()), box.write("b.toml", after_b + "\n" + quick())});
    CHECK(outcome.status == 2);
    return outcome.err;
  };
  CHECK(contains(refusal("after = ['b']", "after = ['a']"), "wait for one another: a, b, a"));
  CHECK(contains(refusal("after = [12]", ""), "a.toml:1: after: there is no run or sweep '12'"));
  CHECK(contains(refusal("after = true", ""), "expected runs' or sweeps' ids or names"));
  CHECK(contains(refusal("aftr = ['b']", ""), "Did you mean 'after'?"));
  CHECK(box.json({"ls"}).size() == 0);
}

}  // namespace
}  // namespace engine::test
