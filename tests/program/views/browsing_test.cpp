#include "os/socket.hpp"
#include "support/views.hpp"

namespace engine::test {
namespace {

/// A connection to the control socket, which also keeps the supervisor up.
class Caller {
 public:
  explicit Caller(const Sandbox& box) {
    eventually("there is a supervisor", [&] {
      box.engine({"devices"});
      socket_ = connect_to(box.home() / "control.sock");
      return socket_ && !next().is_null();
    });
  }

  /// The result, or the error.
  Json operator()(const std::string& request) {
    write_all(socket_.get(), request + "\n", "the socket");
    const Json reply = next();
    return reply["error"].is_null() ? reply["result"] : reply["error"];
  }

  Json ids(const std::string& keys) { return (*this)(R"({"op": "find", )" + keys + "}")["runs"].pluck("id"); }

 private:
  Json next() {
    std::string line;
    while (!line.ends_with('\n') && read_some(socket_.get(), line)) {
    }
    return line.empty() ? Json() : Json(parse_json(line));
  }

  Fd socket_;
};

}  // namespace

TEST_CASE("find filters, sorts and pages") {
  Sandbox box;
  box.run("name = 'Wide-layers1'\ntags = ['base']\n" + replay("val_loss = [0.5]", 1));
  box.run("name = \"100%_it's\"\n" + replay("val_loss = [0.1], 'a.\"b' = [2.0]", 2));
  box.run(replay("val_loss = [0.3]", 1) + "[sweep.parameters]\n'optimizer.learning_rate' = [0.01, 0.1]\n");
  box.once_at_step(box.submit(endless()));
  Caller ask(box);

  CHECK(ask.ids(R"("search": "wIDE")") == "[1]");
  CHECK(ask.ids(R"("search": "base")") == "[1]");
  CHECK(ask.ids(R"("search": "%")") == "[2]");
  CHECK(ask.ids(R"("search": "it's")") == "[2]");
  CHECK(ask.ids(R"("search": "s1")") == "[3,4]");
  CHECK(ask.ids(R"("search": "running")") == "[5]");
  CHECK(ask.ids(R"("search": "val_loss<0.4")") == "[2,3,4]");
  CHECK(ask.ids(R"("search": " val_loss>=0.3  learning_rate=1e-1 ")") == "[4]");
  CHECK(ask.ids(R"("search": "val_loss< = >")") == "[]");
  CHECK(ask.ids(R"("sweep": "s1", "after": 3)") == "[4]");
  CHECK(ask.ids(R"("ids": [5, 1, 77])") == "[1,5]");

  CHECK(ask.ids(R"("sort": "metrics.val_loss")") == "[2,3,4,1,5]");
  CHECK(ask.ids(R"("sort": "best", "descending": true)") == "[1,3,4,2,5]");
  CHECK(ask.ids(R"("sort": "metrics.a.\"b", "limit": 1)") == "[2]");
  CHECK(ask.ids(R"("sort": "params.optimizer.learning_rate", "descending": true, "limit": 2)") == "[4,3]");
  CHECK(ask.ids(R"("sort": "state", "limit": 1)") == "[5]");
  CHECK(ask.ids(R"("sort": "state", "offset": 3)") == "[2,1]");

  const Json page = ask(R"({"op": "find", "state": "completed", "offset": 1, "limit": 2})");
  CHECK(page["runs"].pluck("id") == "[2,3]");
  CHECK(page["total"] == 4);
  CHECK(page["counts"] == R"({"running":1,"completed":4})");
  CHECK(ask(R"({"op": "sweeps"})")["sweeps"].pluck("id") == R"(["s1"])");

  CHECK(contains(ask(R"({"op": "find", "sort": "nmae"})")["message"].text(), "Did you mean 'name'?"));
  CHECK(ask(R"({"op": "find", "limit": 501})")["message"] == "limit must be a whole number, from 0 to 500.");
  CHECK(ask(R"({"op": "curves", "targets": ["1"], "buckets": 0})")["status"] == 2);
}

TEST_CASE("holdings say what a run reserved and when, and go with it") {
  Sandbox box;
  const std::string id = box.submit(endless() + "[resources]\nmemory = '300MiB'\n");
  box.once_at_step(id);
  Caller ask(box);
  box.json({"pause", id});
  box.json({"resume", id, "--set", "resources.memory=400MiB"});
  box.once(id, "state", "running");

  const Json held = ask(R"({"op": "holdings"})");
  REQUIRE(held.pluck("bytes") == "[314572800,419430400]");
  CHECK(held.at(0)["devices"] == R"(["cpu"])");
  CHECK(held.at(0)["from"].number() < held.at(0)["to"].number());
  CHECK(held.at(0)["to"].number() < held.at(1)["from"].number());
  CHECK(held.at(1)["to"].is_null());
  CHECK(ask(R"({"op": "holdings", "since": 1e12})").size() == 1);

  box.json({"stop", id});
  CHECK(ask(R"({"op": "holdings", "since": 1e12})").size() == 0);
  CHECK(ask(R"({"op": "holdings", "targets": ["1"]})").size() == 2);
  box.json({"rm", id});
  CHECK(ask(R"({"op": "holdings"})").size() == 0);
}

TEST_CASE("a sweep says which points beat all before them") {
  Sandbox box;
  box.run(replay("val_loss = [1.0]", 1) +
          "[sweep.parameters]\n'model.metrics.val_loss' = [[0.5], [0.7], [0.2], [0.3]]\n");
  CHECK(box.show("s1")["improvements"] == R"([{"point":1,"mean":0.5},{"point":3,"mean":0.2}])");
}

}  // namespace engine::test
