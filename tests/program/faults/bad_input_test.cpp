#include <catch2/generators/catch_generators.hpp>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

/// Checks that `bad` is refused with all of `expected` in the message, and that the good file beside it is not run.
void check_refusal(Sandbox& box, const std::string& bad, const Words& expected, const Words& more = {}) {
  Words words{"run", box.write("good.toml", replay("", 1)), box.write("bad.toml", bad)};
  words.insert(words.end(), more.begin(), more.end());
  const Outcome outcome = box.engine(words);
  INFO(bad << "\n" << outcome.err);
  CHECK(outcome.status == 2);
  for (const auto& part : expected) CHECK(contains(outcome.err, part));
  CHECK(box.json({"ls", "--all"}).size() == 0);
  CHECK(!fs::exists(box.dir() / "runs"));
}

constexpr const char* model = "[model]\nplugin = 'replay'\n";

TEST_CASE("a wrong key or value is refused with its line and the nearest choice") {
  Sandbox box;
  const auto refused = [&](const std::string& rest, const Words& expected) {
    check_refusal(box, model + rest, expected);
  };
  refused("[fit]\nepocs = 3", {"bad.toml:4: fit.epocs", "Did you mean 'epochs'?"});
  refused("[optimiser]\nlearning_rate = 1", {"bad.toml:3", "Did you mean 'optimizer'?"});
  refused("[optimizer]\nlr = 1", {"bad.toml:4", "Did you mean 'learning_rate'?"});
  refused("[fit]\nepochs = 'ten'", {"bad.toml:4", "expected an integer", "the string \"ten\""});
  refused("[fit]\nepochs = 0", {"bad.toml:4", "[1, inf)"});
  refused("[fit]\nepochs = 1.5\nbatch_size = true", {"bad.toml:4", "bad.toml:5"});
  refused("[optimizer]\nlearning_rate = nan", {"bad.toml:4", "found nan"});
  refused("step_time = '5 parsecs'", {"bad.toml:3", "such as \"90s\""});
  refused("metrics = { loss = [] }", {"bad.toml:3", "at least one value"});
  refused("[resources]\nmemory = 4", {"bad.toml:4", "such as \"4GiB\""});
  refused("[resources]\ndevice = 'cpus'", {"bad.toml:4", "Did you mean 'cpu'?"});
  refused("[resources]\nreplicas = 2", {"bad.toml:4", "one device"});
  refused("[[callbacks]]\nplugin = 'early_stopping'\npatiense = 1", {"bad.toml:5", "Did you mean 'patience'?"});
  refused("[[callbacks]]\nplugin = 'early_stopping'\nmode = 'mn'", {"bad.toml:5", "Did you mean 'min'?"});
  refused("[[callbacks]]\nplugin = 'time_limit'", {"bad.toml:3", "callbacks.0.limit", "needed"});
  refused("[callbacks]\nplugin = 'early_stopping'", {"bad.toml:3", "[[callbacks]]"});
  refused("[[callbacks]]\nplugin = 'model_checkpoint'\nfilepath = '{epoch:q}.safetensors'",
          {"bad.toml:5", "{epoch:02d}"});
  refused("[sweep.parameters]\n'fit.epoch' = [1, 2]", {"bad.toml:4", "Did you mean 'epochs'?"});
  refused("[sweep.parameters]\n'fit.epochs' = [\n1,\n'two']", {"bad.toml:6", "expected an integer"});
  refused("[sweep.parameters]\nseed = 3", {"bad.toml:4", "expected a list"});
  check_refusal(box, "[modle]\nplugin = 'replay'", {"bad.toml:1", "Did you mean 'model'?"});
  check_refusal(box, model, {"--set fit.epoch=3", "Did you mean 'epochs'?"}, {"--set", "fit.epoch=3"});
  check_refusal(box, model, {"has no element 'early'"}, {"--set", "callbacks.early.patience=3"});
}

TEST_CASE("a file that is not TOML is refused with its line") {
  Sandbox box;
  check_refusal(box, "\n[model]\nplugin = replay", {"bad.toml:3", "in quotes"});
  check_refusal(box, "\n[model]\nmetrics = {\n loss = [1] }", {"bad.toml:3", "one line"});
  check_refusal(box, "[.]", {"bad.toml:1"});
  check_refusal(box, "[", {"bad.toml:1"});
  check_refusal(box, "", {"bad.toml:1", "[model]"});
  check_refusal(box, "\nname = 2024-01-01", {"bad.toml:2", "date"});
  std::string endless_key = "\n\na";
  for (int part = 0; part < 200'000; ++part) endless_key += ".a";
  check_refusal(box, endless_key + " = 1", {"bad.toml:3"});
}

TEST_CASE("a missing file is named, with the nearest that exists") {
  Sandbox box;
  box.write("base.toml", "extends = 'bad.toml'");
  check_refusal(box, "\nextends = 'bsae.toml'", {"bad.toml:2", "Did you mean 'base.toml'?"});
  check_refusal(box, "extends = 'base.toml'", {"base.toml:1", "leads back"});
  check_refusal(box, model, {"god.toml", "Did you mean 'good.toml'?"}, {"god.toml"});
  check_refusal(box, model, {"is a folder"}, {"."});
}

TEST_CASE("a missing or foreign plugin is refused") {
  Sandbox box("load_timeout = '3s'");
  const auto refused = [&](const std::string& plugin, const Words& expected) {
    Words parts = expected;
    parts.emplace_back("bad.toml:2: model.plugin");
    check_refusal(box, fmt("[model]\nplugin = '{}'", plugin), parts);
  };
  const fs::path foreign = build_directory() / "tests" / "foreign";
  refused("reply", {"Did you mean 'replay'?"});
  refused("./nothing.so", {"there is no file"});
  refused(box.write("text.so", "not a library"), {"not a whole 64-bit shared library"});
  refused(box.write("half.so", read_file(foreign / "not_a_plugin.so").substr(0, 5000)),
          {"not a whole 64-bit shared library"});
  refused("csv_logger", {"a callback, not a model"});
  refused(foreign / "not_a_plugin.so", {"engine_plugin_entry"});
  refused(foreign / "from_the_future.so", {"version 99"});
  refused(foreign / "aborts_on_load.so", {"SIGABRT"});
  refused(foreign / "hangs_on_load.so", {"still loading"});
}

TEST_CASE("a layer that cannot fit its input is refused", "[torch]") {
  Sandbox box;
  const auto refused = [&](const std::string& layers, const Words& expected) {
    check_refusal(box, network("\n" + layers, ""), expected);
  };
  refused("{ type = 'flatten' },\n{ type = 'dens', units = 10 }", {"bad.toml:5", "Did you mean 'dense'?"});
  refused("{ type = 'dense', units = 10 }", {"bad.toml:4", "1x28x28", "flatten"});
  refused("{ type = 'flatten' },\n{ type = 'conv2d', filters = 2, kernel_size = 3 }",
          {"bad.toml:5", "needs an image", "784"});
  refused("{ type = 'max_pooling2d', pool_size = 7 },\n{ type = 'conv2d', filters = 2, kernel_size = 5 }",
          {"bad.toml:5", "at most 4x4"});
  refused("{ type = 'flatten' },\n{ type = 'dense', units = 9 }", {"bad.toml:5", "10 classes", "units = 10"});
  refused("{ type = 'flatten' },\n{ type = 'dense', units = 10, activation = 'softmax' }",
          {"bad.toml:5", "takes logits"});
  refused("{ type = 'flatten' },\n{ type = 'dense', units = 10, activation = 'rleu' }",
          {"bad.toml:5", "Did you mean 'relu'?"});
  check_refusal(box, "[model]\nplugin = 'sequential'\nlayers = []\n[data]\nsource = 'fashion_mnist'",
                {"bad.toml:5", "Did you mean 'fashion-mnist'?"});
}

TEST_CASE("a wrong config.toml is named, and does not keep a run from being stopped") {
  Sandbox box("[[devices]]\nname = 'cpu'\nslot = 2");
  CHECK(contains(box.json({"devices"}, 2)["error"]["message"].text(),
                 "config.toml:3: devices.0.slot: there is no such key. Did you mean 'slots'?"));
  box.write(box.home() / "config.toml", "");
  const std::string id = box.submit(endless());
  box.write(box.home() / "config.toml", "oops");
  box.json({"devices"}, 2);
  CHECK(box.json({"stop", id}).at(0)["state"] == "stopped");
}

}  // namespace
}  // namespace engine::test
