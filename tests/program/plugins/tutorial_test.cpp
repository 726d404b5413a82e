// The tutorial's transformer, and what the libtorch layer makes of an author's mistakes.
#include <catch2/generators/catch_generators.hpp>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

/// Ends inside [fit].
std::string transformer(const Sandbox& box) {
  std::string text;
  for (int line = 0; line < 48; ++line) text += fmt("{}при\xFFвет {}\n", std::string(line % 9, 'a'), line * line);
  box.write("train.txt", text);
  box.write("validation.txt", text.substr(0, text.size() / 3));
  const std::string example = read_file(source_directory() / "docs/examples/char_transformer.toml");
  return replace_all(example, "\"build/char_transformer.so\"", "'char_transformer'\nwidth = 16\ndepth = 1");
}

std::vector<float> weight_in(const fs::path& file, const char* name) {
  SafetensorsReader weights(file);
  const engine_array& array = *weights.arrays_under(name).front();
  std::vector<float> values(array.bytes / sizeof(float));
  std::memcpy(values.data(), array.data, array.bytes);
  return values;
}

std::vector<float> final_weight(const Json& run, const char* name) {
  return weight_in(folder_of(run) / "weights.safetensors", name);
}

std::string mistaken(const std::string& mistake) {
  return fmt("[model]\nplugin = 'mistaken'\nmistake = '{}'\n[fit]\nbatch_size = 4\nepochs = 4\n", mistake);
}

TEST_CASE("the tutorial's transformer is exact under a stop, with uneven batches and its average", "[torch]") {
  DataBox box;
  const std::string experiment = transformer(box) + GENERATE("", "micro_batch_size = 5\n");
  const Json straight = box.run(experiment);
  CHECK(straight["metrics"]["val_perplexity"].number() < 20);
  CHECK(straight["metrics"]["gradient_norm"].number() > 0);
  box.run(experiment + callback("stop_at_step", GENERATE("step = 2", "step = 7")), {}, 3);
  box.json({"resume", "2"});
  CHECK(weights_of(box.wait("2")) == weights_of(straight));
  CHECK(timeless(box.json({"metrics", "2"})) == timeless(box.json({"metrics", "1"})));
}

TEST_CASE("a vocabulary of bytes is kept as it is, and a predicted newline stays one", "[torch]") {
  DataBox box;
  const Json run = box.run(transformer(box), {"--set", "fit.epochs=30"});
  const Json scored = box.json({"evaluate", "1"}).at(0);
  CHECK(std::abs(scored["metrics"]["test_loss"].number() - run["best"]["metrics"]["val_loss"].number()) < 1e-6);
  CHECK(box.predict("1", box.write("ask.txt", "aaaaaaaaпри\xFFвет 1936\n")) == "line,next\n1,\"\n\"\n");
}

TEST_CASE("weights are evaluated with the model's live keys as they had been set", "[torch]") {
  DataBox box;
  box.run(transformer(box) + callback("stop_at_step", "step = 2"), {}, 3);
  box.json({"resume", "1", "--set", "model.smoothing=0.2"});
  box.wait("1");
  box.json({"evaluate", "1"});
  CHECK(box.show("2")["experiment"]["model"]["smoothing"] == 0.2);
}

TEST_CASE("the average is Keras's, and each group of weights has its own rate and decay", "[torch]") {
  Sandbox box;
  // The gradient of each element of the table is 2, in each of three steps.
  const auto table_after = [&](const std::string& options) {
    const Json run = box.run(mistaken("") + "[optimizer]\ntype = 'sgd'\nlearning_rate = 0.1\n" + options,
                             {"--set", "fit.batch_size=8", "--set", "fit.epochs=3"});
    return final_weight(run, "table.weight").front();
  };
  const float start = table_after("groups = [{ match = '*', learning_rate_scale = 0 }]");
  const auto is_near = [](double one, double other) { return std::abs(one - other) < 1e-5; };
  CHECK(is_near(table_after("weight_decay = 0.5\nno_decay = ['*']"), start - 0.6));
  CHECK(is_near(
      table_after("groups = [{ match = 'tied', learning_rate_scale = 0.5 }, { match = '*', learning_rate_scale = 9 }]"),
      start - 0.3));
  CHECK(is_near(table_after("groups = [{ match = '*', weight_decay = 10 }]"), -0.2));
  CHECK(is_near(table_after("use_ema = true\nema_momentum = 0.5"), start - 0.45));
  const Json refused = box.run(mistaken("") + "[optimizer]\nno_decay = ['*.bais']", {}, 1);
  CHECK(contains(refused["message"].text(), "optimizer.no_decay.0: this matches none"));
  CHECK(is_near(box.run(mistaken("") + "[optimizer]\ntrack_gradient_norm = true")["metrics"]["gradient_norm"].number(),
                8));
}

TEST_CASE("a parameter that a step changes is put back after the rehearsal, and refused with micro-batches",
          "[torch]") {
  Sandbox box;
  CHECK(final_weight(box.run(mistaken("decays")), "decaying").front() == 1.0F / 256);
  const Json divided = box.run(mistaken("decays") + "micro_batch_size = 1", {}, 1);
  CHECK(contains(divided["message"].text(), "'decaying', and would do so once for each micro-batch"));
  CHECK(final_weight(box.run(mistaken("") + "micro_batch_size = 1"), "updates").front() == 8);
}

TEST_CASE("an author's mistake is named, with its place", "[torch]") {
  const auto [mistake, words] = GENERATE(table<const char*, const char*>({
      {"integer", "model.half: the plugin reads this with integer()"},
      {"number", "model.mistake: the plugin reads this as a number"},
      {"idle", "never called minimize"},
      {"index", "in the forward pass, at the layer 'table', at mistaken.cpp:"},
      {"crash", "It crashed in the forward pass, at the layer 'table', at mistaken.cpp:"},
  }));
  Sandbox box;
  const std::string message = box.run(mistaken(mistake), {}, 1)["message"].text();
  CAPTURE(message);
  CHECK(contains(message, words));
}

TEST_CASE("tied weights are loaded however PyTorch saved them", "[torch]") {
  DataBox box;
  box.python(R"(
import torch
from safetensors.torch import save_file, save_model
model = torch.nn.Module()
model.table = torch.nn.Embedding(8, 4)
model.table.weight.data = torch.arange(32.0).view(8, 4)
model.tied = model.table.weight
model.decaying = torch.nn.Parameter(torch.ones(1))
model.register_buffer("updates", torch.zeros(1))
save_model(model, "listed.safetensors")
state = {name: value.clone() for name, value in model.state_dict().items()}
save_file({**state, "head.weight": state["tied"].clone()}, "extra.safetensors")
del state["tied"]
save_file(state, "dropped.safetensors")
)");
  for (const char* file : {"listed", "extra", "dropped"}) {
    const Json run =
        box.run(mistaken("") + fmt("[optimizer]\nlearning_rate = 0\n[init]\nweights = '{}.safetensors'", file));
    CHECK(final_weight(run, "tied").back() == 31);
  }
}

TEST_CASE("a callback sets the final weights, and hears when they are on disk", "[torch]") {
  Sandbox box;
  const std::string experiment = mistaken("") + callback("weight_averaging", "from_epoch = 2");
  const Json run = box.run(experiment);
  // The mean of 4, 6 and 8.
  CHECK(final_weight(run, "updates").front() == 6);
  CHECK(contains(events_of(box.show("1"), "averaged").at(0), "weights.safetensors has the mean of 3"));
  box.run(experiment + callback("stop_at_step", "step = 5"), {}, 3);
  CHECK(events_of(box.show("2"), "averaged").empty());
  box.json({"resume", "2"});
  CHECK(weights_of(box.wait("2")) == weights_of(run));
}

}  // namespace
}  // namespace engine::test
