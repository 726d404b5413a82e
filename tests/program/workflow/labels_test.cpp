#include "support/scripts.hpp"

namespace engine::test {
namespace {

TEST_CASE("a name, tags and a note can be set at any time, and ls finds runs by them") {
  Sandbox box;
  box.run(replay("val_loss = [0.2]", 1), {"--set", "tags=['v10', 'no-baseline']"});
  box.run(replay("val_loss = [0.3]", 1));
  box.once_at_step(box.submit(endless()));
  box.json({"set", "2", "name=keeper", "tags=v1, baseline", "note=lr = 3e-4 was too high"});
  box.json({"set", "3", "tags+=v1", "tags+=x", "tags-=x", "note=1.10"});
  box.json({"shutdown"});
  CHECK(box.show("keeper")["tags"] == R"(["v1","baseline"])");
  CHECK(box.show("3")["note"] == "1.10");
  CHECK(contains(box.file_of("2", "experiment.toml"), "name = \"keeper\""));

  const auto found = [&](const char* filter) { return box.json({"ls", filter}).pluck("id"); };
  CHECK(found("tag:v1") == "[2,3]");
  CHECK(found("Tag: Baseline") == "[2]");
  CHECK(found("\"too high\"") == "[2]");
  CHECK(found("val_loss < 0.25") == "[1]");
  CHECK(found("completed val_loss>= 0.25") == "[2]");
  CHECK(box.json({"ls", "completed", "--sort", "best", "--descending"}).pluck("id") == "[2,1]");
  CHECK(contains(box.engine({"set", "1", "name=s3"}).err, "look like an id"));
  CHECK(box.engine({"set", "1", "name=other", "seed=3"}).status == 2);
  CHECK(box.show("1")["name"] != "other");
}

TEST_CASE("a sweep's name and tags are its trials' too, made or not") {
  Sandbox box(one_slot);
  block_the_queue(box);
  box.submit(replay("val_loss = [0.2]", 1) + "[sweep.parameters]\nseed = [1, 2, 3]");
  box.json({"set", "s1", "name=seeds", "tags=paper", "note=for table 2"});
  box.write("go", "");
  const Json trials = box.json({"wait", "seeds"});
  CHECK(trials.pluck("name") == R"(["seeds","seeds","seeds"])");
  CHECK(box.json({"ls", "tag:paper"}).size() == 3);
  CHECK(contains(box.engine({"show", "s1"}).out, "Note: for table 2"));
  box.json({"set", "3", "tags+=star"});
  box.json({"set", "s1", "tags=thesis"});
  CHECK(box.show("3")["tags"] == R"(["star","thesis"])");
}

TEST_CASE("a queued run takes another priority, or any other of its resources") {
  Sandbox box(one_slot);
  box.once_at_step(box.submit(unruly("until = 'go'") + "[resources]\npreemptible = false"));
  for (int run = 0; run < 2; ++run) box.submit(replay("loss = [1.0]", 1));
  box.json({"set", "3", "resources.priority=5", "resources.threads=2", "resources.retries=1"});
  CHECK(box.engine({"set", "2", "resources.device=cuda:7"}).status == 2);
  CHECK(contains(box.engine({"set", "1", "resources.retries=1"}).err, "`engine pause 1`"));
  box.write("go", "");
  const Json runs = box.json({"wait", "2", "3"});
  CHECK(runs.at(1)["started_at"].number() < runs.at(0)["started_at"].number());
  CHECK(box.show("3")["experiment"]["resources"]["threads"] == 2);
}

TEST_CASE("ls shows this project's runs first, however many another has made since") {
  Sandbox box;
  box.run(replay("loss = [1.0]", 1), {"--name", "mine"});
  Sandbox other;
  other.environment["ENGINE_HOME"] = box.home();
  other.json(
      {"run",
       other.write("theirs.toml",
                   replay("loss = [1.0]", 1) +
                       "[sweep]\nmethod = 'random'\ntrials = 25\n[sweep.parameters]\nseed = { min = 0, max = 9999 }")});
  const std::string listed = box.engine({"ls"}).out;
  CHECK(listed.find("mine") < listed.find("In " + other.dir().string()));
  CHECK(count_in(listed, "theirs") == 19);
  CHECK(contains(listed, "And 6 that ended earlier"));
  CHECK(!contains(other.engine({"ls"}).out, "mine"));
}

}  // namespace
}  // namespace engine::test
