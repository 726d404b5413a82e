#include <catch2/generators/catch_generators.hpp>

#include "support/fake_machine.hpp"
#include "support/scripts.hpp"

namespace engine::test {
namespace {

constexpr const char* trains =
    "import card, time\ncard.take(1)\nfor _ in range(4): time.sleep(0.05); print('val_loss=1')\n";

TEST_CASE("a GPU that is there and cannot be used is an error, and never a move to the CPU") {
  const auto [mode, why] = GENERATE(table<std::string, std::string>(
      {{"mig", "cuda:0 cannot be used, since it is in MIG mode"}, {"mismatch", "Driver/library version mismatch"}}));
  Machine machine({10}, mode);
  CHECK(machine.json({"devices"}).size() == 1);
  const std::string file = machine.write("a.toml", gpu_user("takes = '1GiB'"));
  CHECK(contains(machine.json({"run", file, "--device", "cuda"}, 2).text(), why));
  const std::string refusal = machine.json({"run", file}, 2).text();
  CHECK(contains(refusal, why));
  CHECK(contains(refusal, "--device cpu"));
  CHECK(machine.run(script(machine, ""), {"--device", "cpu"})["state"] == "completed");
  CHECK(machine.run(replay("", 1))["devices"] == R"(["cpu"])");
  machine.environment["CUDA_VISIBLE_DEVICES"] = "";
  CHECK(machine.run(script(machine, ""))["devices"] == R"(["cpu"])");
}

TEST_CASE("a MIG card early in CUDA_VISIBLE_DEVICES does not hide the rest") {
  Machine machine({10, 10});
  machine.write(machine.cards().folder() / "0.mode", "mig");
  machine.environment["CUDA_VISIBLE_DEVICES"] = GENERATE("0,1", "GPU-fake-0,GPU-fake-1", "MIG-1234,1");
  CHECK(machine.run(gpu_user("takes = '1GiB'"))["devices"] == R"(["cuda:1"])");
  machine.environment["CUDA_VISIBLE_DEVICES"] = "0";
  CHECK(contains(machine.json({"run", "experiment1.toml"}, 2).text(), "MIG mode"));
}

TEST_CASE("a card in exclusive-process mode takes one trial at a time, and fails none") {
  Machine machine({24}, "exclusive");
  const std::string model = GENERATE("plugin", "script");
  const std::string experiment =
      model == "plugin" ? gpu_user("takes = '1GiB'") + "[sweep.parameters]\nseed = [1, 2, 3, 4, 5, 6, 7, 8]"
                        : script(machine, trains) + loss_pattern + sweep_of(8);
  machine.outside_program_takes(0, 0.3);
  Process sweep = machine.start({"run", machine.write("a.toml", experiment), "--json"});
  eventually("they wait", [&] { return contains(machine.json({"ls"}).text(), "in exclusive-process mode"); });
  machine.outside_program_takes(0, 0);
  const Json runs = sweep.wait().json();
  CHECK(count_in(runs.pluck("state").text(), "completed") == 8);
  CHECK(runs.pluck("attempts") == "[1,1,1,1,1,1,1,1]");
  CHECK(most_at_once(runs) == 1);
}

TEST_CASE("a card that prohibits all use is passed over") {
  Machine machine({24, 8});
  machine.write(machine.cards().folder() / "0.mode", "prohibited");
  const Json run = machine.run(gpu_user("takes = '1GiB'"));
  CHECK(run["devices"] == R"(["cuda:1"])");
  CHECK(run["attempts"] == 1);
}

TEST_CASE("a card on which every start fails is set aside, and its runs start elsewhere") {
  Machine machine({24, 8});
  machine.write(machine.cards().folder() / "0.mode", "broken");
  const Json runs =
      machine.json({"run", machine.write("a.toml", script(machine, trains) + loss_pattern + sweep_of(8))});
  CHECK(count_in(runs.pluck("devices").text(), "cuda:1") == 8);
  CHECK(count_in(runs.pluck("attempts").text(), "2") >= 3);
  CHECK(count_in(runs.pluck("attempts").text(), "1") >= 1);
  CHECK(contains(machine.gpu(0)["closed"].text(), "3 starts in a row have failed"));
  CHECK(machine.json({"devices", "enable", "cuda:0"}).at(1)["closed"].is_null());
}

TEST_CASE("a run that fails on the only card, or by its own fault, fails at once") {
  Machine only({8}, "broken");
  for (int count = 0; count < 4; ++count) {
    const Json run = only.run(gpu_user("takes = '1GiB'"), {}, 1);
    CHECK(run["attempts"] == 1);
    CHECK(contains(run["message"].text(), "ECC"));
  }
  Machine two({8, 8});
  CHECK(two.run(script(two, "import misspelt"), {}, 1)["attempts"] == 1);
}

TEST_CASE("a card whose memory is the host's is used, on one budget with the host") {
  Machine machine({64}, "unified", "host_memory = '3GiB'");
  CHECK(machine.gpu(0)["budget"] == 3 * gib);
  machine.submit_copies(3, gpu_user("takes = '1GiB'\nuntil = 'go'"));
  machine.once_packed(2);
  CHECK(machine.show("1")["devices"] == R"(["cuda:0"])");
  CHECK(machine.show("1")["memory"]["measured"] == gib);
  const std::string on_cpu = machine.submit(replay("", 1) + "[resources]\nmemory = '1GiB'");
  machine.once(on_cpu, "reason", "waiting_for_memory");
  machine.write("go", "");
  CHECK(machine.json({"wait", "1", "2", "3", on_cpu}).pluck("attempts") == "[1,1,1,1]");
}

}  // namespace
}  // namespace engine::test
