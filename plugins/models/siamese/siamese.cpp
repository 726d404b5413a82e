#include <ATen/ops/cat.h>

#include "stack.hpp"

namespace {

using namespace engine_sdk;
using namespace layers;

struct NetworkSpec {
  explicit NetworkSpec(Host host) : settings(host.experiment()["model"]), loss(loss_named(settings["loss"])) {
    inputs = settings["inputs"].size() > 0 ? choose_inputs(host, settings["inputs"]) : host.input_names();
    if (inputs.size() != 2) {
      settings["inputs"].reject("it takes two inputs, and has " + std::to_string(inputs.size()) +
                                ". Give it a table with two columns of image paths, or an .npz with two arrays.");
    }
    const Shape first = row_shape(*host.data("train", inputs[0].c_str()));
    const Shape second = row_shape(*host.data("train", inputs[1].c_str()));
    if (first != second) {
      settings["inputs"].reject("one tower takes both inputs, but " + inputs[0] + " is " + text(first) + " and " +
                                inputs[1] + " is " + text(second) + ".");
    }
    tower = plan_layers(settings["tower"], first);
    Shape joined = tower.back().output;
    if (settings["join"].string() == "concatenate") joined.front() *= 2;
    head = plan_layers(settings["head"], joined);
  }

  Value settings;
  Loss loss;
  std::vector<std::string> inputs;
  Plans tower;
  Plans head;
};

class Siamese : public TorchModel {
 public:
  static constexpr bool takes_several_inputs = true;

  static Params keys() {
    return {loss_key(), param::array("inputs", "Which two inputs to take", param::string("", "")),
            layers_key("tower", "The layers that each input goes through, with the same weights"),
            param::choice("join", "How the two outputs become one", {"concatenate", "absolute_difference", "multiply"})
                .or_else("'concatenate'"),
            layers_key("head", "The layers after that")};
  }

  static void check(Host host) {
    const NetworkSpec spec(host);
    check_output(host, spec.head, spec.settings["loss"]);
  }

  static std::vector<std::string> outputs(Host host) { return outputs_for(host.experiment()["model"]["loss"]); }

  explicit Siamese(Host host)
      : spec_(host),
        join_(spec_.settings["join"].string()),
        tower_(build(*register_module("tower", std::make_shared<Module>()), spec_.tower, "tower.")),
        head_(build(*register_module("head", std::make_shared<Module>()), spec_.head, "head.")) {
    target_scaling = scaling_for(host, spec_.loss, spec_.head, *named_children()["head"]);
  }

  void step(Step& step) override { step.minimize(loss_of(spec_.loss, step, forward(step), target_scaling)); }

  at::Tensor predict(const Batch& batch, const std::string& output) override {
    return prediction(spec_.loss, output, forward(batch));
  }

 private:
  at::Tensor forward(const Batch& batch) const {
    const at::Tensor first = tower_(batch.inputs.at(spec_.inputs[0]));
    const at::Tensor second = tower_(batch.inputs.at(spec_.inputs[1]));
    return target_scaling.to_target(head_(joined(first, second)).to(at::kFloat));
  }

  at::Tensor joined(const at::Tensor& first, const at::Tensor& second) const {
    if (join_ == "concatenate") return at::cat({first, second}, 1);
    return join_ == "multiply" ? first * second : (first - second).abs();
  }

  NetworkSpec spec_;
  std::string join_;
  Layers tower_;
  Layers head_;
};

}  // namespace

ENGINE_TORCH_MODEL(Siamese, "siamese", "Two inputs through one shared tower, joined, and then a head")
