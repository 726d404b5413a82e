#include <catch2/catch_approx.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

TEST_CASE("a libtorch run leaves nothing in shared memory, even if it is killed", "[torch]") {
  Sandbox box;
  const std::string id = box.submit(network(mlp_layers(8), "epochs = 1000"));
  const fs::path file = fmt("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", box.once_at_step(id)["pid"].integer(), ::getuid());
  if (!fs::exists(file)) SKIP("this libtorch's OpenMP keeps no such file");
  box.json({"stop", id, "--force"});
  CHECK(!fs::exists(file));
}

TEST_CASE("the reference MLP learns Fashion-MNIST as well as it does in Keras", "[torch]") {
  const Sandbox box;
  const Json run = box.json({"run", source_directory() / "experiments/mlp.toml"}).at(0);
  CHECK(run["step"] == 830);
  CHECK(run["metrics"]["accuracy"].number() >= 0.88);
  CHECK(run["metrics"]["loss"].number() == Catch::Approx(0.30).margin(0.015));
  CHECK(run["best"]["metrics"]["val_accuracy"].number() >= 0.82);
}

TEST_CASE("the example experiments pass their check", "[torch]") {
  const Sandbox box(two_cpus);
  Words words{"check"};
  for (const auto& entry : fs::recursive_directory_iterator(source_directory() / "experiments")) {
    if (entry.path().extension() != ".toml") continue;
    // These need data that a script makes, so their copies are checked beside it.
    const std::string name = entry.path().filename();
    const bool needs_data = name == "bilm.toml" || name.starts_with("efficientdet");
    words.push_back(needs_data ? box.write(name, read_file(entry.path())) : entry.path().string());
  }
  const auto make = [&](const char* script, Words arguments) {
    arguments.insert(arguments.begin(),
                     {"/usr/bin/env", plain_python(), source_directory() / "experiments/large" / script});
    const Outcome outcome = Process(arguments, box.environment, box.dir()).wait();
    if (outcome.status != 0) FAIL(outcome.err);
  };
  std::string sayings;
  for (int saying = 0; saying < 60; ++saying) sayings += fmt("A stitch in time saves {} of them.\n%\n", saying);
  box.write("sayings/wisdom", sayings);
  make("make_fortunes.py", {"fortunes", "--fortunes", "sayings"});
  make("make_scenes.py", {"scenes", "--train", "4", "--held-out", "2"});
  fs::create_directory(box.dir() / "VOCdevkit");
  fs::create_directory_symlink("../scenes", box.dir() / "VOCdevkit/VOC2012");

  REQUIRE(std::erase(words, "efficientdet.toml") == 1);
  CHECK(box.json(words).size() >= 13);
  CHECK(box.json({"check", "efficientdet.toml", "--set", "resources.device=cpu"}).size() == 1);
}

TEST_CASE("of three trainings one is stopped and resumed, and all end with the bytes that they have alone",
          "[torch][any-libtorch]") {
  Sandbox box;
  const auto experiment = [](int seed) {
    return fmt("seed = {}\n{}", seed,
               network(cnn_layers(4), "epochs = 3\nsteps_per_epoch = 200", 0.01) + callback("recorder"));
  };
  for (int seed = 0; seed < 3; ++seed) box.submit(experiment(seed));
  for (const char* id : {"1", "3", "2"}) box.once_at_step(id);
  CHECK(box.json({"stop", "2"}).at(0)["state"] == "stopped");
  CHECK(box.file_of("2", "recorder.log").ends_with("stop_requested user\ntrain_end 0 user\n"));
  box.json({"resume", "2"});
  const Json together = box.json({"wait", "1", "2", "3"});
  CHECK(together.pluck("attempts") == "[1,2,1]");
  CHECK(weights_of(together.at(0)) != weights_of(together.at(1)));
  for (int seed = 0; seed < 3; ++seed) {
    const Json alone = box.run(experiment(seed));
    CHECK(weights_of(alone) == weights_of(together.at(static_cast<size_t>(seed))));
    CHECK(alone["metrics"] == together.at(static_cast<size_t>(seed))["metrics"]);
  }
}

TEST_CASE("measuring a run leaves no trace", "[torch]") {
  Sandbox box;
  // The second is measured again, at other steps, when it is extended.
  const auto experiment = [](int epochs) {
    return network(cnn_layers(4), fmt("epochs = {}\nsteps_per_epoch = 5", epochs), 0.005) + "[resources]\nthreads = 2";
  };
  const Json straight = box.run(experiment(3));
  box.run(experiment(1));
  box.json({"resume", "2", "--set", "fit.epochs=3"});
  CHECK(weights_of(box.wait("2")) == weights_of(straight));
}

TEST_CASE("a run keeps its number of threads, though a resume offers extra ones", "[torch]") {
  Sandbox box;
  const auto experiment = [](int epochs) {
    return network(cnn_layers(4), fmt("epochs = {}\nsteps_per_epoch = 5", epochs), 0.005);
  };
  const std::string straight = weights_of(box.run(experiment(3)));
  // Otherwise the weights could not tell how many there were.
  REQUIRE(weights_of(box.run(experiment(3), {"--set", "resources.threads=2"})) != straight);

  const std::string id = box.run(experiment(1))["id"].text();
  const Json refusal = box.json({"resume", id, "--set", "fit.epochs=3", "--set", "resources.threads=2"}, 2);
  CHECK(contains(refusal["error"]["message"].text(), "resources.threads cannot change"));
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) box.environment[name] = "2";
  box.json({"resume", id, "--set", "fit.epochs=3"});
  CHECK(weights_of(box.wait(id)) == straight);
}

TEST_CASE("every kind of layer, optimizer and precision trains", "[torch][any-libtorch]") {
  Sandbox box;
  const std::string layers =
      "{ type = 'conv2d', filters = 8, kernel_size = [4, 3], strides = 2, padding = 'same', kernel_initializer = "
      "'he_normal' }, { type = 'layer_normalization' },"
      "{ type = 'activation', activation = 'gelu' }, { type = 'average_pooling2d', pool_size = 3, strides = 2, padding "
      "= 'same' },"
      "{ type = 'dense', units = 1, enabled = false }, { type = 'conv2d', filters = 32, kernel_size = 3, dilation_rate "
      "= 2, groups = 2, use_bias = false },"
      "{ type = 'batch_normalization', momentum = 0.8 }, { type = 'relu' }, { type = 'global_max_pooling2d', name = "
      "'pool' },"
      "{ type = 'dense', units = 10, kernel_initializer = 'orthogonal' }";
  const Words settings =
      GENERATE(Words{"optimizer={type='sgd', momentum=0.9, nesterov=true, learning_rate=0.05}"},
               Words{"optimizer={type='rmsprop', centered=true, learning_rate=0.005}",
                     "model.layers.pool.type=global_average_pooling2d"},
               Words{"optimizer={type='adamw', global_clipnorm=1, learning_rate=0.01}", "fit.precision=bf16"});
  Words flags;
  for (const auto& setting : settings) flags.insert(flags.end(), {"--set", setting});
  CHECK(box.run(network(layers, "steps_per_epoch = 200", 0.01), flags)["metrics"]["val_accuracy"].number() > 0.55);
}

TEST_CASE("each of a model's optimizers has its own rate", "[torch]") {
  Sandbox box;
  const Json run =
      box.run(two_headed() + "[optimizers.decoder]\ntype = 'sgd'\nlearning_rate = 0" +
              callback("learning_rate_scheduler", "optimizer = 'classifier'\nschedule = 'step'\ndecay_rate = 0.5"));
  CHECK(run["metrics"]["classifier.learning_rate"] == 0.0005);
  CHECK(run["metrics"]["val_loss"].number() < 1.2);
  box.json({"resume", "1", "--set", "fit.epochs=3", "--set", "optimizers.decoder.learning_rate=5"});
  CHECK(box.wait("1")["metrics"]["val_error"].number() < 0.5 * run["metrics"]["val_error"].number());
}

TEST_CASE("the allocator asks for more when a run grows late, and the result is the same", "[torch]") {
  Sandbox box;
  const Json grown = box.run(two_headed("ballast = '200MiB'") + "max_steps = 20");
  CHECK(grown["attempts"] == 1);
  CHECK(grown["memory"]["measured"].number() < 100e6);
  CHECK(grown["memory"]["reserved"].number() > 210e6);
  CHECK(weights_of(grown) == weights_of(box.run(two_headed() + "max_steps = 20")));
}

TEST_CASE("regression losses fit a number", "[torch]") {
  Sandbox box;
  const std::string loss = GENERATE("mean_squared_error", "mae", "huber");
  const Json run = box.run(network(mlp_layers(32), "steps_per_epoch = 1500"),
                           {"--set", "model.loss=" + loss, "--set", "model.layers.2.units=1"});
  // Guessing the middle label is 2.5 off.
  CHECK(run["metrics"]["val_mae"].number() < 1.3);
}

TEST_CASE("a network that diverges fails with that reason", "[torch]") {
  Sandbox box;
  const Json run = box.run(network(mlp_layers(16), "") + "[optimizer]\ntype = 'sgd'\nlearning_rate = 1e30", {}, 1);
  CHECK(run["reason"] == "nan");
}

TEST_CASE("TensorBoard reads the event files, and safetensors the weights", "[torch]") {
  const std::string python = variable(current_environment(), "ENGINE_TEST_PYTHON");
  if (python.empty())
    SKIP("ENGINE_TEST_PYTHON is not set to a Python with tensorboard and safetensors; ./dev test sets it");
  Sandbox box;
  box.run(network(cnn_layers(4), "epochs = 2\nsteps_per_epoch = 5", 0.005) +
          callback("tensorboard", "update_freq = 5"));
  box.json({"resume", "1", "--set", "fit.epochs=3"});
  const Json run = box.wait("1");
  const Outcome outcome = Process({python, source_directory() / "tests/program/models/read_outputs.py", folder_of(run)},
                                  box.environment, box.dir())
                              .wait();
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  const Json read = outcome.json();
  CHECK(read["weights"]["conv.weight"] == "float32 (4, 1, 3, 3)");
  CHECK(read["weights"]["head.weight"] == "float32 (10, 484)");
  CHECK(read["weights"]["norm.num_batches_tracked"] == "int64 ()");
  CHECK(read["checkpoint_arrays"].integer() > std::ssize(read["weights"].raw().as_object()));
  CHECK(read["train"]["batch_loss"].pluck("step") == "[5,10,15]");
  const Json curve = read["validation"]["epoch_loss"];
  CHECK(curve.pluck("step") == "[0,1,2]");
  CHECK(curve.at(2)["value"].number() == Catch::Approx(run["metrics"]["val_loss"].number()));
}

}  // namespace
}  // namespace engine::test
