#include <catch2/catch_approx.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

// These need an NVIDIA card that nothing else is using, and run only when asked for: engine-tests '[gpu]'.

constexpr double mib = 1 << 20;

class RealMachine : public Sandbox {
 public:
  explicit RealMachine(double budget = 0)
      : Sandbox(budget > 0 ? fmt("[[devices]]\nname = 'cuda:0'\nmemory = {}", static_cast<int64_t>(budget)) : "") {
    environment["CUDA_VISIBLE_DEVICES"] = "0";
  }

  std::string ask_driver(const std::string& field) const {
    const Outcome outcome =
        Process({"/usr/bin/env", "nvidia-smi", "--id=0", "--query-gpu=" + field, "--format=csv,noheader,nounits"},
                environment, dir())
            .wait();
    return std::string(trim(outcome.out));
  }

  double used() const { return std::stod(ask_driver("memory.used")) * mib; }
  Json card() const { return json({"devices"}).at(1); }
};

std::string endless_cnn() { return network(cnn_layers(64), "epochs = 1000000\nbatch_size = 512", 0.1); }

TEST_CASE("the card is listed as nvidia-smi lists it", "[.gpu]") {
  const RealMachine machine;
  const Json card = machine.card();
  CHECK(card["name"] == "cuda:0");
  CHECK(card["uuid"].text() == machine.ask_driver("uuid"));
  CHECK(card["model"].text() == machine.ask_driver("name"));
  CHECK(card["total"].number() == Catch::Approx(std::stod(machine.ask_driver("memory.total")) * mib).epsilon(0.05));
}

TEST_CASE("each optimizer trains on the GPU as it does on the CPU", "[.gpu]") {
  RealMachine machine;
  const std::string optimizer =
      GENERATE("type = 'sgd'\nmomentum = 0.9\nnesterov = true", "type = 'rmsprop'\ncentered = true\nmomentum = 0.5",
               "type = 'adam'", "type = 'adamw'\namsgrad = true\nglobal_clipnorm = 1");
  const std::string experiment =
      network(mlp_layers(64), "steps_per_epoch = 10\nbatch_size = 128", 0.1) + "[optimizer]\n" + optimizer;
  const Json on_gpu = machine.run(experiment);
  const Json on_cpu = machine.run(experiment, {"--device", "cpu"});
  CHECK(on_gpu["devices"] == R"(["cuda:0"])");
  for (const char* metric : {"loss", "val_loss"})
    CHECK(on_gpu["metrics"][metric].number() == Catch::Approx(on_cpu["metrics"][metric].number()).epsilon(1e-3));
}

TEST_CASE("tf32 and cuDNN's fastest algorithms train as the defaults do, to a few digits", "[.gpu]") {
  RealMachine machine;
  const std::string experiment = network(cnn_layers(32), "steps_per_epoch = 20\nbatch_size = 128", 0.1);
  const double loss = machine.run(experiment)["metrics"]["loss"].number();
  const std::string key = GENERATE("fit.precision=tf32", "fit.deterministic=false");
  CHECK(machine.run(experiment, {"--set", key})["metrics"]["loss"].number() == Catch::Approx(loss).epsilon(0.02));
}

TEST_CASE("the first steps measure the whole run's peak on the card", "[.gpu]") {
  const auto [kind, batch, precision] = GENERATE(table<std::string, int, std::string>({{"mlp", 32, "fp32"},
                                                                                       {"mlp", 4096, "fp32"},
                                                                                       {"cnn", 32, "fp32"},
                                                                                       {"cnn", 512, "fp32"},
                                                                                       {"cnn", 4096, "fp32"},
                                                                                       {"cnn", 4096, "bf16"}}));
  RealMachine machine;
  const double before = machine.used();
  const std::string id =
      machine.submit(network(kind == "mlp" ? mlp_layers(8192) : cnn_layers(128),
                             fmt("epochs = 1000000\nbatch_size = {}\nprecision = '{}'", batch, precision), 0.1) +
                     callback("time_limit", "limit = '5s'\nat = 'epoch'"));
  double peak = 0;
  eventually("it ends", [&] {
    peak = std::max(peak, machine.used() - before);
    return !machine.show(id)["ended_at"].is_null();
  });
  const Json run = machine.wait(id);
  const Json memory = run["memory"];
  std::puts(fmt("{} at batch {} in {}: measured {:.0f} MiB, nvidia-smi {:.0f}, reserved {:.0f}; host measured {:.0f}, "
                "peak {:.0f}; accuracy {:.3f}",
                kind, batch, precision, memory["measured"].number() / mib, peak / mib,
                memory["reserved"].number() / mib, memory["host"]["measured"].number() / mib,
                memory["host"]["peak"].number() / mib, run["metrics"]["accuracy"].number())
                .c_str());
  CHECK(std::abs(memory["measured"].number() - peak) <= std::max(0.05 * peak, 16 * mib));
  CHECK(memory["reserved"].number() >= peak);
  CHECK(run["attempts"] == 1);
  CHECK(run["metrics"]["accuracy"].number() > 0.7);
}

TEST_CASE("a stopped run gives back its memory, and resumes to the same bytes", "[.gpu]") {
  RealMachine machine;
  const double before = machine.used();
  const std::string experiment = network(cnn_layers(16), "epochs = 3\nsteps_per_epoch = 700", 0.1);
  const std::string id = machine.submit(experiment);
  machine.once_at_step(id, 10);
  CHECK(machine.json({"stop", id}).at(0)["state"] == "stopped");
  CHECK(machine.used() <= before + (16 * mib));
  machine.json({"resume", id});
  const Json alone = machine.run(experiment);
  const Json resumed = machine.wait(id);
  CHECK(weights_of(resumed) == weights_of(alone));
  CHECK(resumed["metrics"] == alone["metrics"]);
}

TEST_CASE("six equal runs on a card with memory for two go two at a time", "[.gpu]") {
  const std::string experiment = network(cnn_layers(64), "epochs = 5\nbatch_size = 512", 0.1);
  const RealMachine machine(2.5 * RealMachine().run(experiment)["memory"]["reserved"].number());
  Words words(6, machine.write("a.toml", experiment));
  words.insert(words.begin(), "run");
  const Json runs = machine.json(words);
  CHECK(most_at_once(runs) == 2);
  CHECK(runs.pluck("attempts") == "[1,1,1,1,1,1]");
}

TEST_CASE("a step that meets the cap is repeated under a higher one, with the same result", "[.gpu]") {
  RealMachine machine;
  const Json grown = machine.run(two_headed("ballast = '2GiB'"));
  CHECK(grown["attempts"] == 1);
  CHECK(grown["memory"]["measured"].number() < 2048 * mib);
  CHECK(grown["memory"]["peak"].number() > 2048 * mib);
  CHECK(weights_of(grown) == weights_of(machine.run(two_headed())));
}

TEST_CASE("a run that is crowded off the card resumes, and one that can never fit fails once", "[.gpu]") {
  RealMachine machine(5120 * mib);
  const std::string neighbour = machine.submit(endless_cnn() + "[resources]\nmemory = '3GiB'");
  machine.once_at_step(neighbour);
  const std::string crowded = machine.submit(two_headed("ballast = '2GiB'"));
  eventually("it is crowded out",
             [&] { return machine.show(crowded)["attempts"] == 1 && machine.show(crowded)["state"] == "queued"; });
  CHECK(machine.json({"stop", neighbour}).at(0)["attempts"] == 1);
  CHECK(machine.wait(crowded)["attempts"] == 2);

  for (const char* ballast : {"ballast = '6GiB'", "ballast = '900GiB'"}) {
    const Json hopeless = machine.run(two_headed(ballast), {}, 1);
    CHECK(hopeless["attempts"] == 1);
    CHECK(contains(hopeless["message"].text(), "cuda:0 has 5.00 GiB in all"));
  }
}

TEST_CASE("another program's memory is seen as held by others, and a run on the CPU takes none", "[.gpu]") {
  RealMachine machine;
  const double before = machine.used();
  machine.once_at_step(machine.submit(endless_cnn(), {"--device", "cpu"}), 4);
  CHECK(machine.used() == before);

  RealMachine other;
  const double theirs = other.once_at_step(other.submit(endless_cnn()), 100)["memory"]["peak"].number();
  CHECK(machine.card()["held_by_others"].number() - before == Catch::Approx(theirs).epsilon(0.1));
  CHECK(other.card()["held_by_others"].number() < before + (128 * mib));
}

TEST_CASE("on a card, recomputing and micro-batches keep the result, and engine memory accounts for it", "[.gpu]") {
  Sandbox box("");
  const Words on_card{"--device", "cuda"};
  const std::string cnn = network(cnn_layers(64), "batch_size = 256\nmax_steps = 20");
  CHECK(weights_of(box.run(cnn, on_card)) == weights_of(box.run(cnn + "recompute = true", on_card)));
  CHECK(weights_gap(box.run(splittable(1000, 0), on_card),
                    box.run(splittable(1000, 0) + "micro_batch_size = 96", on_card)) < 2e-3);
  const Json found = box.json({"memory", box.write("a.toml", cnn), "--device", "cuda"});
  CHECK(found["profile"]["phases"].size() == 5);
  CHECK(std::abs((found["peak"].number() / box.show("1")["memory"]["measured"].number()) - 1) < 0.05);
}

/// Ends inside [model].
std::string torch_script(const RealMachine& machine, const std::string& arguments) {
  fs::copy(source_directory() / "tests" / "gpu" / "train.py", machine.dir(), fs::copy_options::skip_existing);
  return fmt("[model]\nplugin = 'command'\ncommand = ['python3', 'train.py']\nargs = {{ {} }}\n", arguments);
}

TEST_CASE("a PyTorch script's footprint is what the driver shows, and copies of it are packed by that", "[.gpu]") {
  RealMachine machine;
  const double before = machine.used();
  const std::string id = machine.submit(torch_script(machine, "epochs = 100000"));
  const Json run = machine.once_at_step(id, 400);
  CHECK(run["memory"]["measured"].number() == Catch::Approx(machine.used() - before).epsilon(0.05));
  eventually("its share is known", [&] { return !machine.show(id)["compute"]["card"].is_null(); });
  machine.json({"stop", id});

  RealMachine small(2.7 * run["memory"]["measured"].number());
  const std::string experiment = torch_script(small, "sdk = true, epochs = 50");
  Words words(4, small.write("a.toml", experiment));
  words.insert(words.begin(), "run");
  const Json runs = small.json(words);
  CHECK(most_at_once(runs) == 2);
  CHECK(runs.pluck("attempts") == "[1,1,1,1]");
}

TEST_CASE("a PyTorch script's cache is capped beside a neighbour", "[.gpu]") {
  RealMachine machine(8192 * mib);
  const std::string id = machine.submit(
      torch_script(machine, fmt("sdk = true, epochs = 100000, fill_after = '{}'", (machine.dir() / "fill").string())));
  machine.once_at_step(id, 10);
  machine.once_at_step(machine.submit(endless_cnn() + "[resources]\nmemory = '4GiB'"));
  machine.write("fill", "");
  const Json run = machine.once_at_step(id, static_cast<int>(machine.show(id)["step"].number()) + 10);
  CHECK(run["attempts"] == 1);
  CHECK(run["memory"]["enforcement"] == "cap");
  CHECK(run["memory"]["peak"].number() > 3000 * mib);
  CHECK(run["memory"]["peak"].number() < 4200 * mib);
}

TEST_CASE("a PyTorch script lends its card until it needs it, frees it when paused, and resumes exactly", "[.gpu]") {
  RealMachine machine;
  const double before = machine.used();
  const std::string id = machine.submit(
      torch_script(machine, fmt("sdk = true, epochs = 200, load_until = '{}'", (machine.dir() / "loaded").string())));
  eventually("it has lent the card", [&] { return machine.show(id)["memory"]["has_left_card"] == "true"; });
  machine.write("loaded", "");
  machine.once_at_step(id, 5);
  CHECK(machine.json({"pause", id}).at(0)["state"] == "paused");
  CHECK(machine.used() == before);
  machine.json({"resume", id});
  CHECK(machine.wait(id)["attempts"] == 2);
  const auto weights = [&](const std::string& run) {
    const std::string log = machine.file_of(run, "output.log");
    return log.substr(log.rfind("weights "), 72);
  };
  CHECK(weights(id) == weights(machine.run(torch_script(machine, "sdk = true, epochs = 200"))["id"].text()));
}

TEST_CASE("a plugin grows past its cap under cudaMallocAsync too", "[.gpu]") {
  RealMachine machine;
  machine.environment["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync";
  CHECK(machine.run(two_headed("ballast = '2GiB'"))["attempts"] == 1);
}

TEST_CASE("two cards give one card's result", "[.gpu]") {
  Sandbox box("");
  if (!contains(box.json({"devices"}).pluck("name").text(), "cuda:1")) SKIP("there is only one card");
  const Json mirrored = box.run(splittable(256) + "[resources]\ndevice = 'cuda'\nreplicas = 2");
  CHECK(mirrored["devices"].size() == 2);
  // cuDNN's convolutions round to TF32.
  CHECK(weights_gap(box.run(splittable(256), {"--device", "cuda"}), mirrored) < 2e-3);
}

}  // namespace
}  // namespace engine::test
