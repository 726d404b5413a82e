// A sweep that builds on what is known: start_from, learn_from, and a space that changes.
#include <catch2/generators/catch_generators.hpp>

#include "support/curves.hpp"

namespace engine::test {
namespace {

constexpr const char* bowl = "val_loss=(x - 0.8) ** 2 + (y - 0.2) ** 2";

/// Its score is its learning rate. Ends inside [sweep].
std::string rates(const std::string& values) {
  return replay("", 1) + fmt("[sweep]\nmonitor = 'learning_rate'\nmode = 'min'\nmax_parallel = 1\n"
                             "parameters.'optimizer.learning_rate' = {}\n",
                             values);
}

Json rates_of(const Json& runs) { return runs.pluck("params").pluck("optimizer.learning_rate"); }

TEST_CASE("start_from is tried first, with the file's own values for what it leaves open") {
  Sandbox box;
  box.run(formula(box, bowl, 1) + "trials = 4" + x_and_y + R"(
    [model.args]
    y = 0.75
    [[sweep.start_from]]
    'model.args.x' = 0.25
    [[sweep.start_from]]
    model.args = { x = 1.5, y = 0 })");
  const Json params = box.show("s1")["runs"].pluck("params");
  CHECK(params.size() == 4);
  CHECK(params.at(0) == R"({"model.args.x":0.25,"model.args.y":0.75})");
  CHECK(params.at(1) == R"({"model.args.x":1.5,"model.args.y":0.0})");
}

TEST_CASE("a grid runs a start once, and points can be added to it afterwards") {
  Sandbox box;
  box.run(rates("{ min = 1, max = 3, step = 1 }") + "start_from = [{ optimizer.learning_rate = 2 }]");
  CHECK(rates_of(box.show("s1")["runs"]) == "[2.0,3.0,1.0]");
  box.json({"resume", "s1", "--set", "sweep.start_from=[{optimizer.learning_rate=3}, {optimizer.learning_rate=0.5}]"});
  CHECK(rates_of(box.json({"wait", "s1"})) == "[2.0,3.0,1.0,0.5]");
  CHECK(box.show("s1")["trials"] == R"({"planned":4,"made":4,"ended":4})");
}

TEST_CASE("a list that is changed runs only its new values, and earlier trials keep theirs") {
  Sandbox box;
  const std::string method = GENERATE("grid", "tpe", "auto");
  box.run(rates("[0.3, 0.1, 0.2]") + fmt("method = '{}'", method));
  box.json({"rm", box.json({"best", "s1"})["runs"].at(0).text()});
  box.json({"resume", "s1", "--set", "sweep.parameters.optimizer.learning_rate=[0.1, 0.3, 0.4, 0.5]"});
  CHECK(box.json({"wait", "s1"}).size() == 4);
  box.json({"shutdown"});
  CHECK(rates_of(box.show("s1")["leaderboard"]) == "[0.2,0.3,0.4,0.5]");
  CHECK(contains(box.engine({"resume", "s1"}).err, "space exhausted"));

  const Outcome refused = box.engine({"resume", "s1", "--set", "sweep.parameters.optimizer.learning_rate=[0.6, -1]"});
  CHECK(refused.status == 2);
  CHECK(contains(refused.err, "found -1"));
  box.json({"resume", "s1", "--set", "sweep.parameters.optimizer.learning_rate=[0.3]", "--set",
            "sweep.parameters.seed=[7, 8]"});
  CHECK(box.json({"wait", "s1"}).size() == 6);
}

TEST_CASE("a range that is widened is searched with what has been learnt") {
  Sandbox box;
  const std::string method = GENERATE("auto", "gp");
  box.run(formula(box, bowl, 1) + fmt("method = '{}'\ntrials = 14", method) + x_and_y,
          {"--set", "sweep.parameters.model.args.x.max=0.5"});
  box.json({"resume", "s1", "--set", "sweep.parameters.model.args.x.max=1", "--set", "sweep.trials=22"});
  box.json({"wait", "s1"});
  // Eight points by chance would come no nearer than about 0.03.
  CHECK(box.json({"best", "s1"})["mean"].number() < 0.005);
}

TEST_CASE("the range of a running sweep can be narrowed") {
  Sandbox box;
  const std::string method = GENERATE("random", "tpe", "auto");
  box.submit(rates("{ min = 1.0, max = 9.0 }") + fmt("method = '{}'\ntime = '1h'", method),
             {"--set", "model.step_time=5ms"});
  eventually("it is under way", [&] { return box.show("s1")["trials"]["made"].integer() >= 12; });
  box.json({"set", "s1", "sweep.parameters.optimizer.learning_rate={min=7.0, max=8.0}"});
  const size_t before = box.show("s1")["runs"].size();
  eventually("it has gone on", [&] { return box.show("s1")["runs"].size() >= before + 12; });
  const auto all = rates_of(box.json({"stop", "s1"})).items();
  for (size_t index = before; index < all.size(); ++index) CHECK(std::abs(all[index].number() - 7.5) <= 0.5);
  CHECK(box.json({"best", "s1"})["mean"].number() < 3);
}

TEST_CASE("a parameter that is added had the file's value, also in a named callback, and none can be dropped") {
  Sandbox box;
  box.run(replay("val_loss = [1]", 1) + callback("early_stopping", "name = 'es'\npatience = 3") +
          "[sweep]\nparameters = { seed = [1, 2], 'model.metrics.x' = [[nan]] }\nstart_from = [{ seed = 2, "
          "'model.metrics.x' = [nan] }]");
  box.json(
      {"resume", "s1", "--set", "sweep.parameters.callbacks.es.patience=[3, 5]", "--set", "sweep.parameters.seed=[1]"});
  CHECK(box.json({"wait", "s1"}).size() == 3);
  CHECK(contains(box.engine({"resume", "s1", "--set", "sweep.parameters={seed=[7]}"}).err, "cannot be dropped"));
}

TEST_CASE("a case keeps its meaning") {
  Sandbox box;
  box.run(replay("loss = [1]", 1) + "[sweep]\ncases = [{ name = 'a', seed = 1 }]");
  CHECK(contains(box.engine({"resume", "s1", "--set", "sweep.cases.a.seed=2"}).err, "cannot change"));
  box.json({"resume", "s1", "--set", "sweep.cases=[{name='b', seed=2}, {name='a', seed=1}]"});
  CHECK(box.json({"wait", "s1"}).pluck("params").pluck("case") == R"(["a","b"])");
}

TEST_CASE("a sweep learns from an earlier one with another space, and outlives it") {
  Sandbox box;
  box.run("name = 'first'\n" + formula(box, bowl, 1) + "trials = 16" + x_and_y);
  const std::string second = formula(box, "val_loss=5 + 3 * ((x - 0.75) ** 2 + (y - 0.25) ** 2)", 1) + R"(
    learn_from = ['first']
    trials = 3
    [sweep.parameters]
    'model.args.x' = { min = -2.0, max = 2.0 }
    'model.args.y' = [0.0, 0.25, 0.5, 0.75, 1.0, 2.0]
    'model.env.NEW' = ['a', 'b'])";
  box.run(second);
  CHECK(box.json({"best", "s2"})["mean"].number() < 5.1);
  box.json({"rm", "s1"});
  box.json({"shutdown"});
  box.json({"resume", "s2", "--set", "sweep.trials=5"});
  CHECK(box.json({"wait", "s2"}).size() == 5);

  const Outcome unrelated = box.engine({"run", box.write("a.toml", rates("[1, 2]") + "learn_from = 's2'")});
  CHECK(contains(unrelated.err, "varies none of the keys"));
}

}  // namespace
}  // namespace engine::test
