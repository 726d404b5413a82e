#include "support/python.hpp"
#include "support/views.hpp"

namespace engine::test {
namespace {

/// As Python's csv module reads it: an object for each row.
Json read_csv(const Sandbox& box, const std::string& file) {
  const Words command{
      "/usr/bin/env", plain_python(), "-c",
      "import csv, json, sys; print(json.dumps(list(csv.DictReader(open(sys.argv[1], encoding='utf-8', newline='')))))",
      file};
  return Process(command, box.environment, box.dir()).wait().json();
}

}  // namespace

TEST_CASE("export gives a row for each run, in CSV and JSON alike") {
  Sandbox box;
  box.run("name = 'plain'\ntags = ['a', 'b']\n" + replay("val_loss = [0.5, -0.25, 0.75]", 3) +
          callback("early_stopping", "patience = 9"));
  box.run(replay("val_loss = [0.3], accuracy = [nan]", 1) +
          "[sweep.parameters]\n'optimizer.learning_rate' = [0.01, 0.1]\n");

  CHECK(box.json({"export", "--settings", "--out", "runs.csv"})["rows"] == 3);
  const Json rows = read_csv(box, "runs.csv");
  CHECK(rows.pluck("id") == R"(["1","2","3"])");
  CHECK(rows.pluck("params.optimizer.learning_rate") == R"(["","0.01","0.1"])");
  CHECK(rows.pluck("best.val_loss") == R"(["-0.25","0.3","0.3"])");
  CHECK(rows.pluck("metrics.accuracy") == R"(["","",""])");
  CHECK(rows.at(0)["tags"] == "a,b");
  CHECK(rows.at(0)["settings.callbacks.early_stopping.patience"] == "9");
  CHECK(rows.at(0)["settings.model.metrics.val_loss"] == "[0.5,-0.25,0.75]");
  CHECK(rows.at(0)["ended_at"].text().size() == std::string("2026-01-31T12:00:00.000Z").size());
  CHECK(box.engine({"export", "--settings"}).out == read_file(box.dir() / "runs.csv"));

  const Json objects = box.json({"export", "--settings"});
  CHECK(objects.at(0).size() == rows.at(0).size());
  CHECK(objects.pluck("params.optimizer.learning_rate") == "[null,0.01,0.1]");
  CHECK(box.json({"export", "s1", "2", "plain"}).pluck("id") == "[1,2,3]");
  CHECK(box.json({"export", "s1"}).pluck("id") == "[2,3]");
  CHECK(box.json({"export", "--tag", "b"}).pluck("id") == "[1]");
  CHECK(box.json({"export", "--state", "failed"}) == "[]");

  CHECK(box.engine({"export", "99", "--out", "runs.csv"}).status == 1);
  CHECK(read_csv(box, "runs.csv") == rows);
  CHECK(contains(box.engine({"export", "--out", "runs.xlsx"}).err, ".csv or .json"));
}

TEST_CASE("export gives every epoch of every run, however many pages they take") {
  Sandbox box;
  fill_home(box, 300, 4500);
  box.run("name = 'other'\n" + replay("f1 = [0.5, 0.75], name = [1.0]", 2));
  CHECK(box.json({"export"}).size() == 301);
  CHECK(box.json({"metrics", "marathon"}).size() == 4500);

  CHECK(box.json({"export", "--curves", "--out", "curves.json"})["rows"] == 4500 + 2990 + 2);
  const Json rows(parse_json(read_file(box.dir() / "curves.json")));
  CHECK(rows.at(3149)["loss"] == 9);
  CHECK(rows.at(4499)["epoch"] == 4500);
  const Json last = rows.at(rows.size() - 1);
  CHECK(last["name"] == "other");
  CHECK(last["metrics.name"] == 1);
  CHECK(last["f1"] == 0.75);
  CHECK(last["loss"].is_null());
  CHECK(box.engine({"export", "--curves", "other"})
            .out.starts_with("run,name,epoch,step,seconds,f1,learning_rate,metrics.name\n301,other,1,1,"));
}

TEST_CASE("exported text is never a formula or an escape code") {
  Sandbox box;
  for (const char* name : {"=1+1", "+1", "-1", "@SUM(A1)", " =2", "a;=3", R"(a,\"b\"\n=4)", R"(\u001b[2J模型)"})
    box.run(fmt("name = \"{}\"\n", name) + replay("'=cmd' = [-1.0]", 1));
  box.json({"export", "--curves", "--out", "curves.csv"});
  const Json rows = read_csv(box, "curves.csv");
  CHECK(rows.pluck("name") == R"j(["'=1+1","'+1","'-1","'@SUM(A1)","' =2","a;=3","a,\"b\"\n=4","\\x1b[2J模型"])j");
  CHECK(rows.at(0)["'=cmd"] == "-1.0");
  CHECK(contains(read_file(box.dir() / "curves.csv"), "\"a;=3\""));
  CHECK(box.json({"export", "1"}).at(0)["name"] == "=1+1");
}

}  // namespace engine::test
