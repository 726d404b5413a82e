#include <catch2/generators/catch_generators.hpp>

#include "support/fake_machine.hpp"

namespace engine::test {
namespace {

TEST_CASE("a script with resources.gpus sees that many cards, which are reserved together") {
  Machine machine({8, 8, 8});
  const auto cards_seen = [&](int gpus) {
    const Json run = machine.run(fmt(
        "[model]\nplugin = 'command'\ncommand = ['sh', '-c', 'echo $CUDA_VISIBLE_DEVICES']\n[resources]\ngpus = {}\n",
        gpus));
    return std::pair(run["devices"].text(), count_in(machine.file_of(run["id"].text(), "output.log"), "GPU-"));
  };
  CHECK(cards_seen(2) == std::pair<std::string, size_t>(R"(["cuda:0","cuda:1"])", 2));
  CHECK(cards_seen(0) == std::pair<std::string, size_t>(R"(["cpu"])", 0));
  CHECK(contains(machine.engine({"run", "--set", "resources.gpus=4", "--", "true"}).err,
                 "needs 4 devices, and may use 3"));
}

TEST_CASE("5 GiB runs go one to an 8 GiB card and four to a 24 GiB card") {
  const Machine machine({8, 24});
  machine.submit_copies(7, gpu_user("takes = '5GiB'\nuntil = 'go'"));
  machine.once_packed(5);
  CHECK(machine.gpu(0)["runs"].size() == 1);
  CHECK(machine.gpu(1)["runs"].size() == 4);
  CHECK(machine.gpu(1)["model"] == "Fake 24 GiB");
  CHECK(machine.gpu(1)["total"] == 24 * gib);
  CHECK(machine.gpu(1)["held_by_others"] == 0);
  machine.write("go", "");
  const Json runs = machine.json({"wait", "1", "2", "3", "4", "5", "6", "7"});
  CHECK(runs.pluck("attempts") == "[1,1,1,1,1,1,1]");
  CHECK(runs.at(6)["memory"]["measured"] == 5 * gib);
}

TEST_CASE("3 GiB runs that allocate late make three on a 10 GiB card, never four") {
  const Machine machine({10});
  machine.submit_copies(6, gpu_user("takes = '3GiB'\nafter = '700ms'\nuntil = 'go'"));
  machine.once_packed(3);
  machine.write("go", "");
  const Json runs = machine.json({"wait", "1", "2", "3", "4", "5", "6"});
  CHECK(most_at_once(runs) == 3);
  CHECK(runs.pluck("attempts") == "[1,1,1,1,1,1]");
}

TEST_CASE("a 5 GiB run waits, saying why, while two cards have 3 GiB free each") {
  Machine machine({8, 8});
  const bool known = GENERATE(true, false);
  if (known) machine.run(gpu_user("takes = '5GiB'"));
  for (size_t card = 0; card < 2; ++card) machine.outside_program_takes(card, 5);
  const std::string id = machine.submit(gpu_user("takes = '5GiB'"));
  eventually("it says why",
             [&] { return contains(machine.show(id)["message"].text(), "the most that is unreserved is 3.00 GiB"); });
  CHECK(machine.show(id)["reason"] == "waiting_for_memory");
  CHECK(contains(machine.show(id)["message"].text(), "other programs hold 5.00 GiB"));
  CHECK(machine.gpu(0)["held_by_others"] == 5 * gib);
  machine.outside_program_takes(1, 0);
  CHECK(machine.wait(id)["devices"] == R"(["cuda:1"])");
}

TEST_CASE("two runs that both grow from 4 to 7 GiB on a 10 GiB card both finish") {
  const Machine machine({10});
  machine.submit_copies(2, gpu_user("takes = '4GiB'\nthen_takes = '7GiB'\nwhen = 'grow'\nuntil = 'grow'"));
  machine.once_packed(2);
  machine.write("grow", "");
  for (const Json& run : machine.json({"wait", "1", "2"}).items()) CHECK(run["memory"]["peak"].number() >= 7 * gib);
}

TEST_CASE("a run grows in place when there is room, and the higher peak is remembered") {
  Machine machine({10});
  machine.write("grow", "");
  const Json run = machine.run(gpu_user("takes = '2GiB'\nthen_takes = '7GiB'\nwhen = 'grow'"));
  CHECK(run["attempts"] == 1);
  CHECK(run["memory"]["measured"] == 2 * gib);
  CHECK(machine.json({"check", "experiment1.toml"}).at(0)["memory"] == 7 * gib);
}

TEST_CASE("a run too large for one card moves to a larger, and one too large for all fails once") {
  Machine machine({8, 24});
  machine.outside_program_takes(1, 23);
  const std::string id = machine.submit(gpu_user("takes = '12GiB'"));
  eventually("it waits", [&] { return machine.show(id)["attempts"] == 1 && machine.show(id)["state"] == "queued"; });
  machine.outside_program_takes(1, 0);
  CHECK(machine.wait(id)["devices"] == R"(["cuda:1"])");
  const Json hopeless = machine.run(gpu_user("takes = '30GiB'") + "[resources]\nretries = 5", {}, 1);
  CHECK(hopeless["attempts"] == 1);
  CHECK(contains(hopeless["message"].text(), "It needed 30.0 GiB, and cuda:1 has 24.0 GiB in all"));
}

TEST_CASE("an outside program that moves in during the measurement only delays a run") {
  Machine machine({8});
  const std::string id = machine.submit(gpu_user("takes = '3GiB'\nafter = '2s'"));
  eventually("it has its context", [&] { return machine.cards().used(0) > 0; });
  machine.outside_program_takes(0, 6);
  eventually("it waits", [&] { return machine.show(id)["reason"] == "waiting_for_memory"; });
  machine.outside_program_takes(0, 0);
  CHECK(machine.wait(id)["state"] == "completed");
}

TEST_CASE("a run that only just fits is not refused for a context that was assumed") {
  Machine machine({8});
  CHECK(machine.run(gpu_user("takes = '7.9GiB'"))["attempts"] == 1);
  CHECK(machine.run(gpu_user("takes = '900MiB'") + "[resources]\nmemory = '1GiB'")["attempts"] == 1);
}

TEST_CASE("a run does not wait for a display to leave") {
  Machine machine({8});
  machine.outside_program_takes(0, 0.5);
  CHECK(contains(machine.run(gpu_user("takes = '7.8GiB'"), {}, 1)["message"].text(), "cuda:0 has 7.50 GiB"));
}

TEST_CASE("a run sees the GPUs that it was given, and no other") {
  Machine machine({8, 8, 8, 8});
  const auto seen_by = [&](const Json& run) { return machine.file_of(run["id"].text(), "output.log"); };
  CHECK(contains(
      seen_by(machine.run(gpu_user("takes = '1GiB'") + "[resources]\ndevice = ['cuda:2', 'cuda:3']\nreplicas = 2")),
      "sees [GPU-fake-2,GPU-fake-3]"));
  CHECK(contains(seen_by(machine.run(gpu_user("takes = '1GiB'"), {"--device", "cuda:2,cuda:3"})), "sees [GPU-fake-2]"));
  CHECK(contains(seen_by(machine.run(unruly("print = 'CUDA_VISIBLE_DEVICES'"))), "[]"));

  machine.environment["CUDA_VISIBLE_DEVICES"] = GENERATE("3", "GPU-fake-3,-1,0");
  CHECK(machine.run(gpu_user("takes = '1GiB'"))["devices"] == R"(["cuda:3"])");
  CHECK(contains(machine.json({"run", "experiment2.toml", "--device", "cuda:0"}, 2)["error"]["message"].text(),
                 "hides cuda:0"));
}

TEST_CASE("asking for a GPU that cannot be had is an error") {
  const auto refusal = [](const Machine& machine, const std::string& toml, const char* device) {
    return machine.json({"run", machine.write("a.toml", toml), "--device", device}, 2)["error"]["message"].text();
  };
  CHECK(contains(refusal(Machine({}), gpu_user("takes = '1GiB'"), "cuda"),
                 "asks for a GPU, and there is none: the NVIDIA driver says: Driver Not Loaded"));
  CHECK(contains(refusal(Machine({8}), gpu_user("takes = '1GiB'"), "cuda:1"), "there is no device 'cuda:1'"));
  CHECK(contains(refusal(Machine({8}), replay("", 1), "cuda"), "has no CUDA"));
}

TEST_CASE("unknown process ids and zero readings never give a footprint of 0") {
  const std::string mode = GENERATE("foreign_ids", "zero_sizes");
  SECTION("a model that counts its memory is still packed") {
    const Machine machine({10}, mode);
    machine.submit_copies(3, gpu_user("takes = '4GiB'\nuntil = 'go'"));
    machine.once_packed(2);
    CHECK(machine.show("1")["memory"]["measured"].number() >= 4 * gib);
    CHECK(machine.gpu(0)["held_by_others"] == 0);
  }
  SECTION("one that does not gets the card to itself") {
    Machine machine({10}, mode);
    machine.submit_copies(2, gpu_user("takes = '1GiB'\nuntil = 'go'", "uncounted_gpu_user"));
    CHECK(machine.once_at_step("1", 10)["memory"]["reserved"] == 10 * gib);
    CHECK(machine.show("1")["memory"]["measured"].is_null());
    machine.write("go", "");
    CHECK(most_at_once(machine.json({"wait", "1", "2"})) == 1);
  }
}

TEST_CASE("a model that does not count its memory is measured and evicted by the driver's figures") {
  Machine machine({10});
  machine.once_at_step(machine.submit(gpu_user("takes = '1GiB'\nuntil = 'go'") + "[resources]\nmemory = '6GiB'"));
  const std::string id = machine.submit(
      gpu_user("takes = '2GiB'\nthen_takes = '7GiB'\nwhen = 'grow'\nuntil = 'go'", "uncounted_gpu_user"));
  CHECK(machine.once_at_step(id, 10)["memory"]["measured"] == 2 * gib);
  machine.write("grow", "");
  machine.once(id, "state", "queued");
  machine.write("go", "");
  CHECK(machine.json({"wait", "1", id}).pluck("attempts") == "[1,2]");
}

TEST_CASE("each process's memory is read from the drivers whose struct is longer than the header's") {
  Machine machine({10}, "driver_535");
  for (const int size : {1, 2, 3}) {
    const std::string id = machine.submit(gpu_user(fmt("takes = '{}GiB'\nuntil = 'go'", size), "uncounted_gpu_user"));
    CHECK(machine.once_at_step(id, 10)["memory"]["measured"] == size * gib);
  }
}

TEST_CASE("fifty stopped runs leave nothing reserved") {
  const Machine machine({24, 24});
  for (int round = 0; round < 5; ++round) {
    machine.submit_copies(10, gpu_user("takes = '2GiB'\nuntil = 'never'"));
    Words words{"stop"};
    for (int id = (10 * round) + 1; id <= (10 * round) + 10; ++id) words.push_back(std::to_string(id));
    for (size_t index = 1; index < words.size(); ++index) machine.once_at_step(words[index], 0);
    if (round % 2 == 1) words.emplace_back("--force");
    machine.json(words);
  }
  CHECK(machine.json({"ls", "--all", "--state", "stopped"}).size() == 50);
  CHECK(machine.json({"devices"}).pluck("reserved") == "[0,0,0]");
  CHECK(machine.cards().used(0) + machine.cards().used(1) == 0);
}

TEST_CASE("an exclusive run has its card to itself") {
  Machine machine({24});
  machine.once_at_step(machine.submit(gpu_user("takes = '1GiB'\nuntil = 'first'")), 4);
  const std::string alone =
      machine.submit(gpu_user("takes = '1GiB'\nuntil = 'second'") + "[resources]\nexclusive = true");
  const std::string later = machine.submit(gpu_user("takes = '1GiB'"));
  machine.once(later, "message", "cuda:0 is being kept for run 2, which is ahead of it.");
  machine.write("first", "");
  machine.once(later, "message", "cuda:0 is held by an exclusive run.");
  machine.write("second", "");
  CHECK(most_at_once(machine.json({"wait", "1", alone, later})) == 1);
}

TEST_CASE("with share_with_others = false, a card is left alone while an outside program is on it") {
  Machine machine({24}, "true", "[[devices]]\nname = 'cuda:0'\nshare_with_others = false");
  machine.outside_program_takes(0, 0.3);
  machine.submit_copies(2, gpu_user("takes = '1GiB'\nuntil = 'go'"));
  eventually("it says why", [&] { return contains(machine.show("1")["message"].text(), "in use by another program"); });
  machine.outside_program_takes(0, 0);
  machine.once_packed(2);
}

TEST_CASE("host memory is a second budget for runs on GPUs") {
  const Machine machine({24}, "true", "host_memory = '1GiB'");
  machine.submit_copies(3, gpu_user("takes = '1GiB'\nuntil = 'go'") + "[resources]\nhost_memory = '400MiB'");
  machine.once_packed(2);
  CHECK(contains(machine.show("3")["message"].text(), "It needs 400 MiB of host memory"));
}

}  // namespace
}  // namespace engine::test
