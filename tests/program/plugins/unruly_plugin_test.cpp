#include <csignal>

#include "support/python.hpp"

namespace engine::test {
namespace {

constexpr uintmax_t mib = 1 << 20;

std::string nonsense(const std::string& fault, int epochs = 1) {
  return fmt("[model]\nplugin = 'nonsense'\nfault = '{}'\n[fit]\nepochs = {}\n", fault, epochs);
}

TEST_CASE("a plugin's nonsense fails its own run, with the cause") {
  Sandbox box;
  const std::string neighbour = box.submit(unruly("until = 'go'"));
  box.once_at_step(neighbour);
  const std::map<std::string, std::string> causes{
      {"abort", "SIGABRT"},
      {"exit", "exited with status 0"},
      {"throw", "let an exception cross the ABI"},
      {"status", "error -5, and did not say why"},
      {"answer", "answered a step with 99"},
      {"negative plan", "negative number of steps"},
      {"null value", "null pointer"},
      {"null visitor", "gave no function"},
      {"null metric", "cannot be a metric's name"},
      {"long metric", "1 to 200 bytes"},
      {"broken metric", "not UTF-8"},
      {"many metrics", "an epoch cannot have more than 1000 metrics"},
      {"new metrics", "a run cannot have more than 1000 metrics"},
      {"null array", "without a name"},
      {"null data", "do not agree"},
      {"huge rank", "do not agree"},
      {"huge array", "claims 1099511627776 bytes"},
      {"broken array name", "bytes of UTF-8"},
      {"endless arrays", "more than 200000 arrays"},
      {"shortage", "It needed"},
  };
  for (const auto& [fault, cause] : causes) {
    const Json run = box.run(nonsense(fault, 5), {}, 1);
    INFO(fault << ": " << run["message"]);
    CHECK(contains(run["message"].text(), cause));
    CHECK(run["attempts"] == 1);
    CHECK(!fs::exists(folder_of(run) / "weights.safetensors"));
  }
  box.write("go", "");
  CHECK(box.wait(neighbour)["attempts"] == 1);
}

TEST_CASE("a plugin's words are cut to length, and stay text") {
  Sandbox box;
  const Json stopped = box.run(nonsense("long stop"), {}, 1);
  CHECK(stopped["reason"].text().size() == 100);
  CHECK(stopped["message"].text().size() == 4096);

  CHECK(box.run(nonsense("bad text"), {}, 1)["message"] == "nonsense: \x1b[2J\uFFFD");
  const std::string shown = box.engine({"show", "2"}).out;
  CHECK(contains(shown, "\\x1b[2J"));
  CHECK(shown.size() < 10'000);
}

TEST_CASE("a forked child that returns from its hook does not run the run a second time") {
  Sandbox box;
  box.run(nonsense("fork", 3));
  CHECK(box.json({"metrics", "1"}).pluck("epoch") == "[1,2,3]");
  CHECK(count_in(box.file_of("1", "output.log"), "[engine] epoch ") == 3);
  CHECK(count_in(box.file_of("1", "output.log"), "had forked returned from its hook") == 3);
}

TEST_CASE("a plugin that gives no descriptor, or floods as it loads, is refused") {
  Sandbox box;
  const auto refusal = [&](const char* name) {
    const fs::path plugin = build_directory() / "tests" / "foreign" / name;
    return box.json({"check", box.write("a.toml", fmt("[model]\nplugin = '{}'", plugin.string()))}, 2).text();
  };
  CHECK(contains(refusal("gives_nothing.so"), "gives no descriptor"));
  CHECK(contains(refusal("floods_on_load.so"), "SIGXFSZ"));
}

TEST_CASE("a flood of output is bounded, and its last words are kept") {
  Sandbox box;
  const Json crashed = box.run(nonsense("flood and abort"), {}, 1);
  CHECK(crashed["message"].text().ends_with("1199999\nits last words"));

  const Json run = box.run(nonsense("flood from a child"));
  CHECK(fs::file_size(folder_of(run) / "output.log") <= 33 * mib);
  CHECK(fs::file_size(folder_of(run) / "output.log.1") <= 40 * mib);
  CHECK(count_in(box.engine({"logs", "2"}).out, "the child's last words\n") == 1);
}

TEST_CASE("logs -f misses no line when the log is moved aside, and logs gives both files") {
  Sandbox box;
  const std::string id = box.submit(nonsense("chatter", 3));
  const fs::path folder = folder_of(box.show(id));
  Process follower = box.start({"logs", "-f", id});
  eventually("it follows", [&] { return contains(follower.output_so_far(), "Attempt 1"); });
  for (int epoch = 0; epoch < 2; ++epoch) {
    box.write(fmt("go{}", epoch), "");
    box.once(id, "epoch", std::to_string(epoch + 1));
    eventually("the log is moved aside, and the follower has caught up", [&] {
      std::error_code moving;
      return fs::file_size(folder / "output.log", moving) < 32 * mib &&
             contains(follower.output_so_far(), fmt("[engine] epoch {}", epoch + 1));
    });
  }
  box.json({"stop", id});
  const std::string followed = follower.wait().out;
  CHECK(count_in(followed, "\n0000") == 680'000);
  const std::string kept = box.engine({"logs", id}).out;
  CHECK(kept.size() > 32 * mib);
  CHECK(kept.size() < followed.size());
  CHECK(bool(followed.ends_with(kept)));
}

TEST_CASE("a plugin host that is killed costs no run, and another takes its place") {
  Sandbox box;
  const std::string id = box.submit(unruly("until = 'go'"));
  box.once_at_step(id);
  const auto hosts = children_of(box.supervisor_pid());
  for (const int host : hosts) ::kill(host, SIGKILL);
  eventually("they are gone", [&] { return std::ranges::none_of(hosts, is_alive); });
  CHECK(box.run(unruly(""))["state"] == "completed");
  box.write("go", "");
  const Json run = box.wait(id);
  CHECK(run["state"] == "completed");
  CHECK(run["attempts"] == 1);
}

TEST_CASE("plugin hosts that die while the supervisor is busy with another's death cost no run") {
  Sandbox box("[[devices]]\nname = 'cpu'\nslots = 16\n");
  Words ids{"wait"};
  for (int index = 0; index < 16; ++index) {
    // A host serves one setting of the variables that libraries read as they load.
    box.environment["OMP_HOST_NUMBER"] = std::to_string(index);
    ids.push_back(box.submit(unruly("until = 'go'\nstep_time = '20ms'")));
    box.once_at_step(ids.back());
  }
  const auto hosts = children_of(box.supervisor_pid());
  REQUIRE(hosts.size() >= 16);
  for (const int host : hosts) ::kill(host, SIGKILL);
  eventually("they are gone", [&] { return std::ranges::none_of(hosts, is_alive); });
  box.write("go", "");
  for (const Json& run : box.json(ids).items()) CHECK(run["attempts"] == 1);
}

TEST_CASE("command: a client that sends without end fails its run") {
  Sandbox box;
  const auto message_after = [&](const std::string& statement) {
    const std::string source = "import os\nout = open(os.environ['ENGINE_CHANNEL'].split(':')[1], 'w')\n" + statement;
    return box.run(script(box, source), {}, 1)["message"].text();
  };
  CHECK(contains(message_after("while True: out.write('x' * 4096)"), "over 1 MiB"));
  CHECK(contains(message_after("for n in range(10**9): out.write(f'sample 1 m{n}\\n')"), "more than 1000 metrics"));
}

}  // namespace
}  // namespace engine::test
