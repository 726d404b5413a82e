// Scripts over the stand-in driver, and a stand-in for PyTorch's CUDA allocator.
#include <catch2/generators/catch_generators.hpp>

#include "support/fake_machine.hpp"
#include "support/scripts.hpp"

namespace engine::test {
namespace {

constexpr const char* many_cores = "[[devices]]\nname = 'cpu'\nslots = 8\n";

/// Ends inside [model].
std::string script_named(const Sandbox& box, const std::string& name, const std::string& source) {
  return fmt("[model]\nplugin = 'command'\ncommand = ['{}', '{}']\n", plain_python(),
             box.write(name + ".py", "import card, sys, time\n" + source));
}

/// With `each_step` in its loop, until the file `go` is there.
std::string resumable(const std::string& each_step) {
  return fmt(R"(import engine_sdk, os, torch
run = engine_sdk.current_run()
run.keep_state(save=lambda path: path.touch(), load=lambda path: None)
gate = lambda name: os.path.exists(os.path.join(os.environ["GATES"], name))
for epoch in run.epochs(100000):
    {}
    time.sleep(0.02)
    run.report(loss=1)
    if gate("go"): break
)",
             each_step);
}

void once_running(const Machine& machine, size_t count) {
  eventually(fmt("{} are running", count), [&] { return machine.json({"ls", "--state", "running"}).size() == count; });
}

TEST_CASE("scripts that use no GPU run together, leave the card to others, and are remembered") {
  Machine machine({8}, GENERATE("true", "foreign_ids"), many_cores);
  const std::string sleeper = script_named(machine, "sleeper", "card.wait_for('wake')\n");
  machine.submit(sleeper + sweep_of(4));
  once_running(machine, 4);
  CHECK(machine.run(gpu_user("takes = '7GiB'"))["attempts"] == 1);
  CHECK(machine.gpu(0)["reserved"] == 0);
  CHECK(machine.json({"devices"}).at(0)["runs"].size() == 4);
  CHECK(contains(machine.engine({"show", "1"}).out, "cuda:0, which it does not use"));
  machine.write("wake", "");
  CHECK(machine.json({"wait", "1", "2", "3", "4"}).pluck("attempts") == "[1,1,1,1]");

  machine.json({"shutdown"});
  machine.once_at_step(machine.submit(gpu_user("takes = '7.5GiB'\nuntil = 'go'")), 5);
  CHECK(machine.run(sleeper)["memory"]["has_left_card"] == "true");
}

TEST_CASE("a PyTorch script lends its card while it loads, and waits for room when it needs it") {
  Machine machine({10}, GENERATE("true", "foreign_ids"));
  const std::string loader = machine.submit(
      script_named(machine, "loader", "import torch\ncard.wait_for('loaded')\ntorch.allocate(6)\ntime.sleep(0.3)\n"));
  const std::string borrower =
      machine.submit(gpu_user("takes = '8GiB'\nuntil = 'go'") + "[resources]\npreemptible = false");
  machine.once_at_step(borrower, 5);
  machine.write("loaded", "");
  CHECK(machine.once(loader, "reason", "waiting_for_memory")["state"] == "running");
  CHECK(machine.cards().holders(0).size() == 1);
  const double clock = machine.show(loader)["seconds"].number();
  machine.once_at_step(borrower, machine.show(borrower)["step"].integer() + 200);
  CHECK(machine.show(loader)["seconds"].number() < clock + 0.5);
  machine.write("go", "");
  const Json runs = machine.json({"wait", loader, borrower});
  CHECK(runs.pluck("attempts") == "[1,1]");
  CHECK(runs.at(0)["memory"]["peak"].number() > 6 * gib);
}

TEST_CASE("a borrower that can resume is paused for the script that had the card first") {
  Machine machine({10});
  const std::string loader =
      machine.submit(script_named(machine, "loader", "import torch\ncard.wait_for('loaded')\ntorch.allocate(6)\n"));
  const std::string borrower = machine.submit(gpu_user("takes = '8GiB'\nuntil = 'go'"));
  machine.once_at_step(borrower, 5);
  machine.write("loaded", "");
  CHECK(machine.wait(loader)["attempts"] == 1);
  machine.write("go", "");
  CHECK(machine.wait(borrower)["attempts"] == 2);
}

TEST_CASE("a script that comes to a full card unasked starts again, and keeps the card") {
  Machine machine({10});
  const std::string late =
      machine.submit(script_named(machine, "late", "card.wait_for('loaded')\ncard.take(6)\ntime.sleep(0.3)\n"));
  const std::string borrower = machine.submit(gpu_user("takes = '8GiB'\nuntil = 'go'"));
  machine.once_at_step(borrower, 5);
  machine.write("loaded", "");
  machine.once(late, "state", "queued");
  machine.write("go", "");
  CHECK(machine.json({"wait", late, borrower}).pluck("attempts") == "[2,1]");
}

TEST_CASE("what a PyTorch script holds outside its allocator is remembered too") {
  Machine machine({16});
  machine.run(script_named(machine, "mixed", "import torch\ntorch.allocate(0.1)\ncard.take(10)\ntime.sleep(0.5)\n"));
  CHECK(machine.json({"check", "experiment1.toml"}).at(0)["memory"] == 10 * gib);
}

TEST_CASE("a script that holds only its context is not measured at that") {
  Machine machine({16}, "true", "measure_deadline = '500ms'");
  const std::string id = machine.submit(
      script_named(machine, "slow", "card.take(0.3)\ncard.wait_for('loaded')\ncard.take(7)\ntime.sleep(0.3)\n"));
  eventually("it gives up half", [&] { return machine.show(id)["memory"]["reserved"] == 8 * gib; });
  machine.submit_copies(3, gpu_user("takes = '3GiB'\nuntil = 'go'"));
  once_running(machine, 3);
  machine.write("loaded", "");
  CHECK(machine.wait(id)["attempts"] == 1);
}

TEST_CASE("a sweep of scripts that peak late has no restart, and is packed once a trial has ended") {
  Machine machine({16});
  const std::string source =
      "card.take(1)\nfor _ in range(6): time.sleep(0.1); print('val_loss=1')\ncard.take(5)\ntime.sleep(1)\n";
  const Json runs = machine.json(
      {"run", machine.write("a.toml", script_named(machine, "late", source) + loss_pattern + sweep_of(5))});
  CHECK(runs.pluck("attempts") == "[1,1,1,1,1]");
  CHECK(most_at_once(runs) == 2);
}

TEST_CASE("a cache that grows and levels off is remembered at its level") {
  Machine machine({24});
  const std::string source = R"(for size in (4, 4, 6, 8, 10, 10):
    card.take(size)
    for _ in range(4): time.sleep(0.1); print('val_loss=1')
)";
  CHECK(machine.run(script_named(machine, "cache", source) + loss_pattern)["memory"]["measured"] == 4 * gib);
  CHECK(machine.json({"check", "experiment1.toml"}).at(0)["memory"] == 10 * gib);
}

TEST_CASE("PyTorch scripts are packed by their allocator's figures where the driver gives none") {
  const Machine machine({10}, GENERATE("foreign_ids", "zero_sizes"));
  machine.submit_copies(3, script_named(machine, "train", resumable("torch.allocate(4)")));
  machine.once_packed(2);
  CHECK(machine.show("1")["memory"]["measured"] == 4.5 * gib);
  machine.write("go", "");
  CHECK(machine.json({"wait", "1", "2", "3"}).pluck("attempts") == "[1,1,1]");
}

TEST_CASE("a script's cache may take unreserved memory, and not a neighbour's reservation") {
  Machine machine({16});
  const std::string id = machine.submit(script_named(
      machine, "train",
      resumable(
          "torch.allocate(2, cached=100 * gate('fill')); print('cap', torch.cuda.get_per_process_memory_fraction())")));
  machine.once_at_step(id, 10);
  CHECK(!contains(machine.file_of(id, "output.log"), "cap 0."));
  // It reserves 8 GiB, allocates them late, and shows what its neighbour's cap was as it started.
  const std::string neighbour = machine.submit(
      script_named(machine, "late", "card.wait_for('take')\ncard.take(7.9)\n") + "[resources]\nmemory = '8GiB'");
  once_it_prints(machine, id, "cap 0.48");
  machine.write("fill", "");
  eventually("the cache has grown", [&] { return machine.cards().used(0) == gibibytes(8).count(); });
  CHECK(machine.show(id)["memory"]["enforcement"] == "cap");
  machine.write("take", "");
  CHECK(machine.wait(neighbour)["attempts"] == 1);
  machine.write("go", "");
  CHECK(machine.wait(id)["attempts"] == 1);
}

TEST_CASE("a script's own lower cap stands") {
  Machine machine({16});
  const std::string id = machine.submit(script_named(
      machine, "train", resumable("torch.cuda.set_per_process_memory_fraction(0.25); torch.allocate(2, cached=100)")));
  machine.once_at_step(id, 10);
  machine.once_at_step(machine.submit(gpu_user("takes = '1GiB'\nuntil = 'go'")), 50);
  CHECK(machine.show(id)["memory"]["peak"].number() < 4.5 * gib);
}

TEST_CASE("running out of memory is recognised in each framework's words, whatever is printed after it") {
  const auto [exception, aftermath] = GENERATE(table<std::string, std::string>(
      {{"RuntimeError: CUDA error: out of memory", "For debugging consider passing CUDA_LAUNCH_BLOCKING=1"},
       {"RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", ""},
       {"tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:",
        "  File x.py, line 1, in fit"}}));
  Machine machine({8});
  const std::string source =
      fmt("card.take(1)\nprint('Traceback (most recent call last):\\n  File a.py\\n{}' + '\\n{}' * 60)\nsys.exit(1)\n",
          exception, aftermath);
  CHECK(machine.run(script_named(machine, "train", source), {}, 1)["reason"] == "out_of_memory");
}

TEST_CASE("runs are added to a card while its combined speed rises") {
  const auto [busy, expected] = GENERATE(table<int, size_t>({{95, 2}, {45, 3}}));
  Machine machine({80});
  const std::string source = fmt(R"(import engine_sdk
run = engine_sdk.current_run()
card.take(1, busy={})
for epoch in run.epochs(100000):
    card.work(0.1)
    run.report(loss=1)
)",
                                 busy);
  machine.submit_copies(6, script_named(machine, "train", source) + "[resources]\nmemory = '2GiB'");
  eventually("the card is full", [&] {
    const Json running = machine.json({"ls", "--state", "running"});
    return running.size() >= expected && !contains(running.pluck("compute").text(), "null");
  });
  CHECK(machine.json({"ls", "--state", "running"}).size() <= expected + 1);
  CHECK(contains(machine.once("6", "reason", "waiting_for_compute")["message"].text(), "one more would only slow"));
  CHECK(machine.gpu(0)["utilization"] == 1);
  CHECK(contains(machine.engine({"devices"}).out, "100%"));
}

}  // namespace
}  // namespace engine::test
