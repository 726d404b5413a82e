#include "support/experiments.hpp"

namespace engine::test {
namespace {

std::string example() {
  return fmt("extends = '{}'\n", (source_directory() / "experiments/generative/autoencoder.toml").string());
}

TEST_CASE("the autoencoder reconstructs better than PCA, with codes near the prior", "[torch]") {
  const std::string python = variable(current_environment(), "ENGINE_TEST_PYTHON");
  if (python.empty()) SKIP("ENGINE_TEST_PYTHON is not set to a Python with NumPy; ./dev test sets it");
  Sandbox box;
  const Json metrics = box.run(example() + "[fit]\nepochs = 5")["metrics"];
  const Outcome pca =
      Process({python, source_directory() / "tests/program/models/pca_error.py", "8"}, box.environment, box.dir())
          .wait();
  INFO(pca.err << metrics);
  CHECK(metrics["val_reconstruction"].number() < 0.9 * std::stod(pca.out));
  CHECK(metrics["val_code_mean"].number() < 0.5);
  CHECK(std::abs(metrics["val_code_std"].number() - 1) < 0.5);
  CHECK(std::abs(metrics["discriminator.learning_rate"].number() - (1e-3 / (1 + (1e-4 * 2109)))) < 1e-12);
  for (const char* column : {",reconstruction,", ",real,", ",fake,"})
    CHECK(contains(box.file_of("1", "metrics.csv"), column));
}

TEST_CASE("of four autoencoders on a device one is stopped, and its memory goes to a fifth", "[torch]") {
  const std::string experiment = example() + "[model]\nhidden = [32]\n[fit]\nepochs = 1000\n";
  const double reservation = Sandbox().run(experiment + "max_steps = 5")["memory"]["reserved"].number();
  Sandbox box(fmt("[[devices]]\nname = 'cpu'\nslots = 8\nmemory = {}", static_cast<int64_t>(4.5 * reservation)));
  for (int count = 0; count < 4; ++count) box.once_at_step(box.submit(experiment), 4);
  box.once(box.submit(experiment), "reason", "waiting_for_memory");
  box.json({"set", "1", "optimizers.discriminator.learning_rate=0.01"});
  box.json({"stop", "2"});
  box.once_at_step("5");
  CHECK(box.json({"devices"}).at(0)["runs"] == "[1,3,4,5]");
}

}  // namespace
}  // namespace engine::test
