// Tables as they are found: from R, from instruments and from UCI, with dates, gaps and prices.
#include <catch2/generators/catch_generators.hpp>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

TEST_CASE("row names, aligned columns, units, notes and unlabelled rows change nothing") {
  DataBox box;
  const auto read = [&](const std::string& name, const std::string& text, const std::string& more = "target = 'y'") {
    return box.arrays(fmt("source = '{}'\n{}", box.write(name, text), more), "loss = 'mse'");
  };
  const auto expected = read("t.csv", "a,b,y\n0.5,18,2.5\n0.7,0,17\n11.2,5,7\n");
  const std::map<std::string, std::string> variants{
      {"quoted row names", "\"a\",\"b\",\"y\"\n\"7\",0.5,18,2.5\n\"2\",0.7,0,17\n\"x\",11.2,5,7\n"},
      {"R's write.table", "a b y\n1 0.5 18 2.5\n2 0.7 0 17\n3 11.2 5 7\n"},
      {"genes", "a\tb\ty\nTP53\t0.5\t18\t2.5\nEGFR\t0.7\t0\t17\nMYC\t11.2\t5\t7\n"},
      {"aligned", "   a     b     y  \r\n 0.5  18.0   2.5\r\n 0.7   0.0  17\r\n11.2   5.0   7.0"},
      {"aligned, with decimal commas", "a b y\n 0,5  18   2,5\n 0,7   0  17,0\n11,2   5   7,0\n"},
      {"aligned, with a tab", "a    b\ty\n0.5  18\t2.5\n0.7  0\t17\n11.2  5\t7\n"},
      {"NumPy's savetxt", "# a b y\n0.5 18 2.5\n0.7 0 17\n11.2 5 7\n"},
      {"a row commented out", "a,b,y\n0.5,18,2.5\n# 1,2,3\n0.7,0,17\n11.2,5,7\n"},
      {"units", "a,b,y\n°C,[-],kg/m3\n0.5,18,2.5\n0.7,0,17\n11.2,5,7\n"},
      {"dashes for units", "a,b,y\n-,1,-\n0.5,18,2.5\n0.7,0,17\n11.2,5,7\n"},
      {"no target", "a,b,y\n9,9,NA\n0.5,18,2.5\n0.7,0,17\n8,8,\n11.2,5,7\n7,7,-\n"}};
  for (const auto& [name, text] : variants) {
    INFO(name);
    CHECK(read("t.out", text) == expected);
  }
  CHECK(read("adult.test", "|1x3 a note\n0.5, 18, 2.5\n0.7, 0, 17\n11.2, 5, 7\n", "header = 0\ntarget = '3'") ==
        expected);

  box.write("t.csv", variants.at("no target"));
  CHECK(contains(box.notices("source = 't.csv'\ntarget = 'y'\ntask = 'regression'"), "left out: 3 of 6"));
  CHECK(contains(box.refusal("source = 't.csv'\ntarget = 'y'\nmissing_target = 'refuse'"), "t.csv:2"));
  box.write("t.csv", "a,y\n23,1,1\n22,9,0\n21,5,0\n");
  CHECK(contains(box.refusal("source = 't.csv'\ntarget = 'y'\nheader = 1"), "3 cells"));
}

TEST_CASE("dates and times become the same features however they are spelt") {
  DataBox box;
  const auto write = [&](const Words& cells) {
    box.write("t.csv", fmt("when;y\n{};1\n{};2\n{};3\n", cells.at(0), cells.at(1), cells.at(2)));
    return std::string("source = 't.csv'\ntarget = 'y'\n");
  };
  const std::string iso = write({"2023-01-02 00:00", "2023-09-21 18:30", "2024-03-04 12:00"});
  // The time itself, and its place in the day, the week and the year.
  const auto expected = box.arrays(iso);
  CHECK(split(expected.at("train.input"), ' ').size() == size_t{3} * 7);
  for (const Words& cells :
       std::vector<Words>{{"2023-01-02T00:00:00Z", "2023-09-21T18:30:00.000+02:00", "2024-03-04T12:00:00-0500"},
                          {"20230102T000000", "20230921T183000Z", "20240304T120000"},
                          {"02.01.2023 00:00", "21.09.2023 18:30", "04.03.2024 12:00"},
                          {"1/2/23 12:00 AM", "9/21/23 6:30 PM", "3/4/24 12:00 PM"},
                          {"2 Jan 2023", "September 21st, 2023 18:30:00", "Mon, 04 Mar 2024 12:00:00 GMT"},
                          {"02-JAN-23", "2023/9/21 18:30", "March 4, 2024 12:00"}}) {
    INFO(cells.front());
    CHECK(box.arrays(write(cells)) == expected);
  }

  const auto early = box.arrays(write({"2023-02-01", "2023-03-01", "2023-03-04"}));
  CHECK(box.arrays(write({"2023-02", "Mar 2023", "2023-03-04"})) == early);
  box.write("t.csv", "grade,y\n10-10-10,1\n15-5-10,2\n10-10-10,3\n15-5-10,4\n");
  CHECK(box.arrays("source = 't.csv'\ntarget = 'y'")["train.input"] == "1 0 0 1 1 0 0 1");
  const std::string unclear = write({"01/02/2023", "01/03/2023", "04/03/2023"});
  CHECK(contains(box.refusal(unclear), "data.day_first"));
  CHECK(box.arrays(unclear + "day_first = true") == early);
  CHECK(box.predict(box.last_run["id"].text(), box.write("new.csv", "when\n2023-03-04\n")) ==
        box.predict(box.last_run["id"].text(), box.write("new.csv", "when\n04/03/2023\n")));
  CHECK(contains(box.refusal(write({"13/01/2023", "01/13/2023", "01/01/2023"})), "Write them alike"));
  CHECK(contains(box.refusal(write({"2023-01-01", "2023-02-30", "2023-01-03"})), "t.csv:3"));
}

TEST_CASE("with default keys, a small network on prices is near ridge regression, and its weights give prices",
          "[torch]") {
  DataBox box;
  const double ridge = std::stod(box.python(R"(
import numpy
random = numpy.random.default_rng(0)
x = random.normal(size=(2000, 5))
price = 180000 + x @ [40000, 25000, -15000, 8000, 0] + 20000 * random.normal(size=2000)
numpy.savetxt("t.csv", numpy.c_[x, price], delimiter=",", header="a,b,c,d,e,price", comments="")
design = numpy.c_[x, numpy.ones(2000)]
fitted = numpy.linalg.solve(design[:1600].T @ design[:1600] + numpy.diag([1, 1, 1, 1, 1, 0]), design[:1600].T @ price[:1600])
print(abs(design[1600:] @ fitted - price[1600:]).mean())
)"));
  const std::string experiment = fmt(R"([model]
    plugin = 'sequential'
    loss = '{}'
    layers = [{{ type = 'dense', units = 32, activation = 'relu' }}, {{ type = 'dense', units = 1 }}]
    [data]
    source = 't.csv'
    target = 'price'
    validation_split = 0.2
    test = 't.csv'
    [fit]
    epochs = 10
  )",
                                     GENERATE("mse", "mae", "huber"));
  const Json run = box.run(experiment);
  const double error = run["metrics"]["val_mae"].number();
  CHECK(error < 1.15 * ridge);
  CHECK(box.run(experiment, {"--set", "data.scale_target=false"})["metrics"]["val_mae"].number() > 100000);

  box.run(experiment + callback("stop_at_step", "step = 70"), {}, 3);
  box.json({"resume", "3"});
  CHECK(weights_of(box.wait("3")) == weights_of(run));
  const Json tuned = box.run(experiment, {"--set", "init.weights=run:1:last", "--set", "optimizer.learning_rate=0"});
  CHECK(std::abs(tuned["metrics"]["val_mae"].number() - error) < 1);
  CHECK(box.json({"evaluate", "1"}).at(0)["metrics"]["test_mae"].number() < 1.15 * ridge);
}

}  // namespace
}  // namespace engine::test
