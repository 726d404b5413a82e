#include <catch2/generators/catch_generators.hpp>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

constexpr double mib = 1 << 20;
constexpr const char* three_cpus =
    "devices = [{ name = 'cpu:0', memory = '1GiB', slots = 2 }, { name = 'cpu:1', memory = '1GiB', slots = 2 },"
    " { name = 'cpu:2', memory = '1GiB', slots = 2 }]";

std::string cpu_of(double mebibytes) {
  return fmt("[[devices]]\nname = 'cpu'\nslots = 4\nmemory = '{}MiB'\n", mebibytes);
}

std::string cnn(int batch_size, const std::string& more = "") {
  return network(cnn_layers(16), fmt("batch_size = {}\nmax_steps = 6\n{}", batch_size, more), 0.005);
}

/// The example, on images of a twentieth the area.
std::string small_siamese() {
  return replace_all(read_file(source_directory() / "experiments/large/siamese.toml"), "5928, 4728", "1300, 1100");
}

TEST_CASE("micro-batches add up to the batch, in less memory", "[torch]") {
  Sandbox box;
  const std::string experiment = splittable(1000, 0);
  const Words augmented{"--set", "data.augment={ flip = true, shift = 2 }"};
  const Json whole = box.run(experiment, augmented);
  const Json split = box.run(experiment + "micro_batch_size = 96", augmented);
  CHECK(weights_gap(whole, split) < 1e-5);
  CHECK(std::abs(whole["metrics"]["loss"].number() - split["metrics"]["loss"].number()) < 1e-5);
  CHECK(std::abs(whole["metrics"]["val_loss"].number() - split["metrics"]["val_loss"].number()) < 1e-5);
  CHECK(split["memory"]["measured"].number() < whole["memory"]["measured"].number() / 3);
}

TEST_CASE("a run that cannot fit says where and what would help, and \"auto\" then fits it", "[torch]") {
  Sandbox box(cpu_of(96));
  const Json failed = box.run(cnn(2048), {}, 1);
  CAPTURE(failed["message"]);
  CHECK(failed["reason"] == "out_of_memory");
  for (const char* words : {"forward pass", "layer 'norm'", "micro_batch_size", "recompute", "engine memory"})
    CHECK(contains(failed["message"].text(), words));

  const Json fitted = box.run(cnn(2048, "micro_batch_size = 'auto'"));
  const Json chosen = box.show("2")["experiment"]["fit"]["micro_batch_size"];
  CHECK(chosen.integer() >= 256);
  CHECK(chosen.integer() <= 512);
  const Json again = box.json({"run", (folder_of(fitted) / "experiment.toml").string()}).at(0);
  CHECK(again["attempts"] == 1);
  CHECK(weights_of(again) == weights_of(fitted));
}

TEST_CASE("an automatic micro-batch passes over a size that only just fits, or only just does not", "[torch]") {
  const Json roomy = Sandbox().run(cnn(512, "micro_batch_size = 256"));
  const double footprint = roomy["memory"]["measured"].number() / mib;
  const auto [more, rows] = GENERATE(table<double, int>({{-1, 128}, {0, 128}, {1, 128}, {4, 256}}));
  CAPTURE(footprint, more);
  Sandbox box(cpu_of(footprint + more));
  const Json fitted = box.run(cnn(512, "micro_batch_size = 'auto'"));
  CHECK(box.show("1")["experiment"]["fit"]["micro_batch_size"] == rows);
  const Json again = box.json({"run", (folder_of(fitted) / "experiment.toml").string()}).at(0);
  CHECK(again["attempts"] == 1);
  CHECK(weights_of(again) == weights_of(fitted));
}

TEST_CASE("an automatic micro-batch fits a budget that is less than an earlier run took", "[torch]") {
  Sandbox box(cpu_of(1024));
  CHECK(box.run(cnn(512, "micro_batch_size = 'auto'"))["attempts"] == 1);
  box.write(box.home() / "config.toml", cpu_of(72));
  box.run(cnn(512, "micro_batch_size = 'auto'"), {"--set", "seed=1"});
  CHECK(box.show("2")["experiment"]["fit"]["micro_batch_size"] == 256);
}

TEST_CASE("recomputing gives the same bytes, batch norm and dropout included", "[torch]") {
  Sandbox box(three_cpus);
  const std::string more = GENERATE("", "micro_batch_size = 24", "precision = 'bf16'", "[resources]\nreplicas = 2",
                                    "[init]\nfreeze = ['conv', 'norm']");
  CAPTURE(more);
  CHECK(weights_of(box.run(cnn(64, more))) == weights_of(box.run(cnn(64, "recompute = true\n" + more))));
}

TEST_CASE("a dense stack trains to the same bytes with autograd and without", "[torch]") {
  Sandbox box(three_cpus);
  const std::string more =
      GENERATE("", "micro_batch_size = 24", "[resources]\nreplicas = 2", "[init]\nfreeze = ['hidden']");
  const std::string experiment = network(mlp_layers(40), "batch_size = 64\nmax_steps = 20");
  // Recomputing always takes autograd.
  const std::string with_autograd = experiment + "recompute = true\n" + more;
  const std::string expected = weights_of(box.run(with_autograd));
  box.environment["LD_PRELOAD"] = build_directory() / "tests" / "no_autograd.so";
  CHECK(contains(read_file(folder_of(box.run(with_autograd, {}, 1)) / "output.log"), "autograd was called"));
  CHECK(weights_of(box.run(experiment + more)) == expected);
}

TEST_CASE("a model that cannot be recomputed says so", "[torch]") {
  Sandbox box;
  box.run(two_headed() + "max_steps = 2\nrecompute = true");
  CHECK(contains(events_of(box.show("1"), "warning").at(0), "engine_sdk::Layers"));
}

TEST_CASE("the siamese example trains, recomputes in less memory, and loads its weights in no more", "[torch]") {
  Sandbox box;
  const Json kept = box.run(small_siamese());
  SafetensorsReader weights(folder_of(kept) / "weights.safetensors");
  uint64_t parameters = 0;
  for (const engine_array* array : weights.arrays_under("")) {
    if (array != nullptr && !contains(array->name, "running_") && !contains(array->name, "num_batches"))
      parameters += array->bytes / sizeof(float);
  }
  CHECK(parameters == 2'467'138);
  CHECK(kept["memory"]["peak"].number() < 1.05 * kept["memory"]["measured"].number());

  const Json recomputed = box.run(small_siamese() + "recompute = true");
  CHECK(weights_of(recomputed) == weights_of(kept));
  CHECK(recomputed["memory"]["peak"].number() < 0.8 * kept["memory"]["peak"].number());
  const Json loaded = box.run(small_siamese() + "max_steps = 3\n[init]\nweights = 'run:1:last'");
  CHECK(loaded["memory"]["peak"].number() < kept["memory"]["peak"].number() + (4 * mib));
}

TEST_CASE("replicas give one device's result, dropout included", "[torch]") {
  Sandbox box(three_cpus);
  // Batches that do not divide evenly, and one with fewer rows than replicas.
  const auto [replicas, batch] = GENERATE(table<int, int>({{2, 33}, {3, 64}, {3, 2}}));
  const Json single = box.run(splittable(batch));
  const Json mirrored = box.run(splittable(batch) + fmt("[resources]\nreplicas = {}", replicas));
  CHECK(std::cmp_equal(mirrored["devices"].size(), replicas));
  // Steps on two rows are large, and magnify rounding. Other dropout masks make a gap of 0.05 or more.
  const double rounding = batch == 2 ? 1e-4 : 1e-5;
  CHECK(weights_gap(single, mirrored) < rounding);
  CHECK(std::abs(single["metrics"]["val_loss"].number() - mirrored["metrics"]["val_loss"].number()) < rounding);
}

TEST_CASE("replicas serve a model with two optimizers and noise of its own", "[torch]") {
  Sandbox box(three_cpus);
  const std::string experiment =
      fmt("model.plugin = 'adversarial_autoencoder'\ndata.source = '{}'\nfit.max_steps = 10\n"
          "optimizers = {{ autoencoder.type = 'sgd', discriminator.type = 'sgd' }}\n",
          real_data());
  CHECK(weights_gap(box.run(experiment), box.run(experiment + "resources.replicas = 2")) < 1e-5);
}

TEST_CASE("each replica works, holds less memory, and resumes exactly", "[torch]") {
  Sandbox box(three_cpus);
  const std::string experiment = network(cnn_layers(16), "batch_size = 512\nmax_steps = 30", 0.005);
  const std::string id = box.submit(experiment + "[resources]\nreplicas = 2");
  const int64_t pid = box.once_at_step(id, 10)["pid"].integer();
  std::vector<double> busy;
  for (const auto& thread : fs::directory_iterator(fmt("/proc/{}/task", pid)))
    busy.push_back(std::stod(try_read_file(thread.path() / "schedstat").value_or("0")));
  std::ranges::sort(busy, std::greater{});
  CHECK(busy.at(1) > busy.at(0) / 3);
  box.json({"pause", id});
  box.json({"resume", id});
  const Json resumed = box.wait(id);
  const Json undisturbed = box.run(experiment + "[resources]\nreplicas = 2");
  CHECK(weights_of(resumed) == weights_of(undisturbed));
  CHECK(undisturbed["memory"]["peak"].number() < 0.8 * box.run(experiment)["memory"]["peak"].number());
}

TEST_CASE("engine memory gives the peak by phase, kind and layer, and leaves nothing behind", "[torch]") {
  Sandbox box(cpu_of(128));
  const std::string file =
      box.write("a.toml", "optimizer.type = 'adam'\n" + network(mlp_layers(1024), "batch_size = 512\nmax_steps = 9"));
  const Json found = box.json({"memory", file});
  const Json profile = found["profile"];
  const double weights = 4.0 * ((785 * 1024) + (1025 * 10));
  CHECK(profile["kinds"]["parameters"] == weights);
  CHECK(profile["kinds"]["gradients"] == weights);
  CHECK(profile["kinds"]["optimizer_state"] == 2 * weights);
  CHECK(std::abs(profile["kinds"]["activations"].number() - (4.0 * 512 * (784 + 1024))) < 0.1 * mib);
  CHECK(profile["layers"].pluck("name") == R"json(["0 (flatten)","hidden","2 (dense)"])json");
  CHECK(profile["layers"].at(1)["parameters"] == 4.0 * 785 * 1024);
  CHECK(profile["layers"].at(1)["activations"] == 4.0 * 512 * 1024);
  CHECK(profile["phases"].size() == 5);
  CHECK(profile["phases"]["backward"].number() > profile["phases"]["forward"].number());
  CHECK(profile["phases"]["forward"].number() > profile["phases"]["loading"].number());
  CHECK(box.json({"ls", "--all"}).size() == 0);
  CHECK(!fs::exists(box.dir() / "runs"));
  CHECK(std::abs(box.json({"run", file}).at(0)["memory"]["measured"].number() - found["peak"].number()) < 4 * mib);
}

TEST_CASE("the batch that engine memory suggests runs, and one a quarter larger does not", "[torch]") {
  const auto [layers, budget, asked] = GENERATE(table<std::string, int, int>(
      {{cnn_layers(16), 100, 32}, {cnn_layers(16), 160, 4096}, {mlp_layers(2048), 64, 64}}));
  Sandbox box(cpu_of(budget));
  const auto at_batch = [&, &list = layers](int64_t batch) {
    return network(list, fmt("batch_size = {}\nmax_steps = 8", batch), 0.05);
  };
  const Json found = box.json({"memory", box.write("a.toml", at_batch(asked))});
  CAPTURE(found);
  const int64_t largest = found["largest_batch_size"].integer();
  CHECK(found["fits"] == (asked < largest ? "true" : "false"));
  CHECK(found["profile"]["is_whole"] == "true");
  CHECK((found["peak"].number() > budget * mib) == (asked > largest));
  CHECK(box.run(at_batch(largest))["state"] == "completed");
  CHECK(box.run(at_batch(largest * 5 / 4), {}, 1)["reason"] == "out_of_memory");
}

TEST_CASE("engine memory explains a model of which not one row fits", "[torch]") {
  const Sandbox box(cpu_of(64));
  const Outcome outcome =
      box.engine({"memory", box.write("a.toml", "optimizer.type = 'adam'\n" + network(mlp_layers(8192), ""))});
  CAPTURE(outcome.out);
  CHECK(outcome.status == 0);
  for (const char* words : {"does not fit", "in the optimizer", "optimizer state", "50 MiB", "Not even one row"})
    CHECK(contains(outcome.out, words));
}

}  // namespace
}  // namespace engine::test
