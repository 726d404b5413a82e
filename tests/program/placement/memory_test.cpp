#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "support/python.hpp"

namespace engine::test {
namespace {

constexpr double mib = 1 << 20;

std::string cpu_with(double bytes) {
  return fmt("[[devices]]\nname = 'cpu'\nslots = 6\nmemory = {}\n", static_cast<int64_t>(bytes));
}

TEST_CASE("six equal runs on a device with memory for two go two at a time", "[torch]") {
  const std::string experiment = network(mlp_layers(2048), "steps_per_epoch = 30\nbatch_size = 64", 0.005);
  const double reservation = Sandbox().run(experiment)["memory"]["reserved"].number();
  Sandbox box(cpu_with(GENERATE(2.1, 2.9) * reservation));
  Words words{"run"};
  for (int seed = 0; seed < 6; ++seed)
    words.push_back(box.write(fmt("run{}.toml", seed), fmt("seed = {}\n{}", seed, experiment)));
  const Json runs = box.json(words);
  CHECK(runs.pluck("attempts") == "[1,1,1,1,1,1]");
  CHECK(most_at_once(runs) == 2);
  CHECK(box.json({"devices"}).at(0)["reserved"] == 0);
}

/// Read here and not by the engine's own code, which is what is being judged.
double private_memory(int64_t pid) {
  const std::string text = try_read_file(fmt("/proc/{}/smaps_rollup", pid)).value_or("");
  const auto field = [&](const std::string& name) {
    return contains(text, name) ? 1024 * std::stod(text.substr(text.find(name) + name.size())) : 0;
  };
  return std::min(field("Private_Dirty:"), field("Anonymous:"));
}

TEST_CASE("the first steps measure the whole run's peak", "[torch]") {
  const auto [kind, batch] = GENERATE(
      table<std::string, int>({{"mlp", 32}, {"mlp", 512}, {"mlp", 4096}, {"cnn", 32}, {"cnn", 256}, {"cnn", 1024}}));
  Sandbox box;
  // A tenth of the rows to train on, which end in a short batch.
  const std::string id =
      box.submit(network(kind == "mlp" ? mlp_layers(1024) : cnn_layers(16),
                         fmt("steps_per_epoch = {}\nbatch_size = {}", (12000 / batch) + 2, batch), 0.9));
  const int64_t pid = box.once_at_step(id, 0)["pid"].integer();
  double peak = 0;
  while (is_alive(pid)) {
    peak = std::max(peak, private_memory(pid));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const Json memory = box.wait(id)["memory"];
  std::puts(fmt("{} at batch {}: measured {:.1f} MiB, sampled {:.1f}, reserved {:.1f}", kind, batch,
                memory["measured"].number() / mib, peak / mib, memory["reserved"].number() / mib)
                .c_str());
  CHECK(std::abs(memory["measured"].number() - peak) <= std::max(0.05 * peak, 16 * mib));
  CHECK(memory["reserved"].number() >= peak);
  CHECK(memory["enforcement"] == "allocator");
}

TEST_CASE("a footprint is remembered, and neutral keys do not change it") {
  needs_true_sizes();
  Sandbox box;
  box.write("a.toml", unruly("holds = '50MiB'"));
  CHECK(box.json({"check", "a.toml"}).at(0)["memory"].is_null());
  const double measured = box.json({"run", "a.toml"}).at(0)["memory"]["measured"].number();
  CHECK(measured > 50 * mib);
  CHECK(measured < 60 * mib);
  box.json({"shutdown"});
  CHECK(box.json({"check", "a.toml", "--set", "seed=5", "--set", "fit.epochs=9"}).at(0)["memory"].number() >= measured);
  CHECK(box.json({"check", "a.toml", "--set", "fit.batch_size=5"}).at(0)["memory"].is_null());
}

TEST_CASE("a run that peaks a little over its record gets one margin, and not two") {
  Sandbox box;
  box.run(unruly("holds = '20MiB'"));
  box.environment["UNRULY_EXTRA"] = "2";
  const Json memory = box.run(unruly("holds = '20MiB'"))["memory"];
  CHECK(memory["reserved"].number() == memory["measured"].number() + (16 * mib));
}

TEST_CASE("a run that can never fit fails once, with both figures", "[torch]") {
  Sandbox box(cpu_with(64 * mib));
  const Json run = box.run(network(mlp_layers(30000), "") + "[resources]\nretries = 3", {}, 1);
  CHECK(run["reason"] == "out_of_memory");
  CHECK(run["attempts"] == 1);
  CHECK(contains(run["message"].text(), "It needed "));
  CHECK(contains(run["message"].text(), "cpu has 64 MiB in all"));
}

TEST_CASE("a run that is crowded out comes back when there is room", "[torch]") {
  Sandbox box(cpu_with(300 * mib));
  box.once_at_step(box.submit(unruly("until = 'go'") + "[resources]\nmemory = '200MiB'"));
  const std::string id = box.submit(network(mlp_layers(10000), "steps_per_epoch = 5", 0.002));
  eventually("it has been crowded out",
             [&] { return box.show(id)["attempts"] == 1 && box.show(id)["reason"] == "waiting_for_memory"; });
  box.write("go", "");
  CHECK(box.wait(id)["attempts"] == 2);
}

TEST_CASE("resources.memory replaces the measurement, in both directions") {
  Sandbox box(cpu_with(1024 * mib));
  CHECK(box.run(unruly("") + "[resources]\nmemory = '500 MB'")["memory"]["reserved"] == 5e8);
  CHECK(contains(
      box.run(unruly("holds = '100MiB'\nuntil = 'never'") + "[resources]\nmemory = '50MiB'", {}, 1)["message"].text(),
      "resources.memory gives it 50 MiB"));
  const Json never = box.run(unruly("") + "[resources]\nmemory = '2GiB'", {}, 1);
  CHECK(never["attempts"] == 0);
  CHECK(never["message"] == "It needs 2.00 GiB, and cpu has 1.00 GiB in all.");
}

TEST_CASE("a run that leaks is evicted, and its neighbours finish") {
  needs_true_sizes();
  const bool through_grandchild = GENERATE(false, true);
  Sandbox box(cpu_with(300 * mib));
  for (int count = 0; count < 2; ++count) box.once_at_step(box.submit(unruly("holds = '60MiB'\nuntil = 'go'")), 4);
  const std::string leaky =
      unruly(fmt("leaks = '2MiB'\nstep_time = '20ms'\nuntil = 'never'\ngrandchild = {}", through_grandchild));
  const std::string id = box.submit(leaky);
  eventually("it is evicted", [&] { return box.show(id)["attempts"] == 1 && box.show(id)["state"] == "queued"; });
  box.write("go", "");
  CHECK(box.json({"wait", "1", "2"}).pluck("attempts") == "[1,1]");
  const Json run = box.wait(id, 1);
  CHECK(run["reason"] == "out_of_memory");
  CHECK(run["memory"]["enforcement"] == "sampling");
  CHECK(box.json({"check", box.write("again.toml", leaky)}).at(0)["memory"].number() < 100 * mib);
}

TEST_CASE("shared memory is counted once, however many processes map it") {
  needs_true_sizes();
  Sandbox box;
  const std::string source = R"(import mmap, os, time
shared = mmap.mmap(-1, 200 << 20)
shared[::4096] = bytes(200 << 8)
if os.fork() == 0:
    shared[::4096]
    time.sleep(60)
for _ in range(4): time.sleep(0.2); print("val_loss=1")
)";
  const double measured =
      box.run(script(box, source) + "metric_patterns.val_loss = 'val_loss=(.+)'")["memory"]["measured"].number();
  CHECK(measured > 200 * mib);
  CHECK(measured < 260 * mib);
}

TEST_CASE("a run whose first steps are slow gives back its room at the deadline") {
  needs_true_sizes();
  Sandbox box("measure_deadline = '300ms'\n" + cpu_with(1024 * mib));
  const std::string slow = box.submit(unruly("holds = '40MiB'\nfault = 'hang'\nfault_at = 0"));
  box.once_at_step(slow, 0);
  CHECK(box.run(replay("", 1))["state"] == "completed");
  const Json memory = box.show(slow)["memory"];
  CHECK(memory["measured"].is_null());
  CHECK(memory["reserved"].number() < 120 * mib);
  box.json({"stop", slow, "--force"});
}

TEST_CASE("a run that is being measured is not listed as if it used the whole device") {
  Sandbox box("measure_deadline = '1h'\n" + cpu_with(900 * mib));
  const std::string slow = box.submit(unruly("fault = 'hang'\nfault_at = 0"));
  box.once_at_step(slow, 0);
  const double reserved = box.show(slow)["memory"]["reserved"].number();
  REQUIRE(reserved > 800 * mib);
  CHECK(!contains(box.engine({"ls"}).out, human(Bytes(static_cast<uint64_t>(reserved)))));
  box.json({"stop", slow, "--force"});
}

TEST_CASE("a device that leaves config.toml keeps its runs, and holds up nothing else") {
  Sandbox box("[[devices]]\nname = 'cpu:0'\nmemory = '200MiB'\nslots = 4");
  box.submit(endless(), {"--device", "cpu:0"});
  box.submit(endless());
  box.json({"pause", "1", "2"});
  box.once_at_step(box.submit(unruly("leaks = '1MiB'\nstep_time = '10ms'\nuntil = 'never'"), {"--device", "cpu:0"}), 0);
  box.write(box.home() / "config.toml", "");
  CHECK(box.json({"devices"}).at(0)["closed"] == "no longer in config.toml");
  CHECK(box.wait("3", 1)["reason"] == "no_device");
  const Outcome resumed = box.engine({"resume", "--all"});
  CHECK(resumed.status == 1);
  CHECK(contains(resumed.err, "run 1: there is no device 'cpu:0'"));
  CHECK(box.once("2", "state", "running")["devices"] == R"(["cpu"])");
}

TEST_CASE("cpu:N devices divide the host, and a disabled one is drained") {
  Sandbox box("[[devices]]\nname = 'cpu:0'\nmemory = '1GiB'\nslots = 2\n[[devices]]\nname = 'cpu:1'\nslots = 2");
  CHECK(box.json({"devices"}).pluck("name").text().starts_with(R"(["cpu:0","cpu:1")"));
  const std::string staying = box.submit(endless(), {"--device", "cpu:0"});
  box.once_at_step(staying);
  box.json({"devices", "disable", "cpu:0"});
  CHECK(box.run(replay("", 1))["devices"] == R"(["cpu:1"])");
  const std::string waiting = box.submit(replay("", 1), {"--device", "cpu:0"});
  box.once(waiting, "message", "cpu:0 is disabled.");
  CHECK(box.json({"devices"}).at(0)["runs"] == "[1]");
  box.json({"shutdown"});
  CHECK(box.json({"devices"}).at(0)["enabled"] == "false");
  box.json({"resume", waiting});
  box.json({"devices", "enable", "cpu:0"});
  CHECK(box.wait(waiting)["devices"] == R"(["cpu:0"])");
}

}  // namespace
}  // namespace engine::test
