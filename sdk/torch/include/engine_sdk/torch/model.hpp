#pragma once

#include <torch/nn/module.h>

#include <engine_sdk/torch/fused.hpp>
#include <engine_sdk/torch/layers.hpp>
#include <engine_sdk/torch/plugin.hpp>
#include <map>

// A model on the libtorch layer is a module and a loss. Devices, batches, optimizers, saved state and memory
// accounting come with it.
//
//   class Net : public engine_sdk::TorchModel {
//    public:
//     static engine_sdk::Params keys();                      // those of [model]
//     static void check(engine_sdk::Host);                   // optional
//     static std::vector<std::string> optimizers();          // optional: the names of several
//     static std::vector<std::string> outputs(engine_sdk::Host);  // optional: what `predict` can give
//     explicit Net(engine_sdk::Host);                        // builds on the CPU, and is then moved
//     void step(engine_sdk::Step& step) override { step.minimize(loss(forward(step.input), step.target)); }
//   };
//   ENGINE_TORCH_MODEL(Net, "net", "What it is")

namespace engine_sdk {

struct Batch {
  std::map<std::string, at::Tensor> inputs;  ///< by name: float, scaled, and on the run's device
  at::Tensor input;                          ///< the only one, or the first
  at::Tensor target;  ///< int64 if the data has classes, and otherwise float; undefined if it has no targets
};

/// One batch, of training or of validation.
class Step : public Batch {
 public:
  virtual ~Step() = default;

  bool training = false;

  /// Reports this batch's mean of something. The metric is its mean over the epoch.
  virtual void record(const std::string& name, const at::Tensor& mean) = 0;

  /// In training, takes one step of the optimizer down `loss`. A model's only optimizer has no name, and its loss
  /// is recorded as "loss".
  virtual void minimize(const at::Tensor& loss, const std::string& optimizer) = 0;
  void minimize(const at::Tensor& loss) { minimize(loss, ""); }
};

class TorchModel : public torch::nn::Module {
 public:
  /// A model declares its own to differ. Data that does not suit them is refused before a run starts.
  static constexpr bool takes_several_inputs = false;
  static constexpr bool uses_target = true;

  /// Whatever is random in it is seeded from the run's seed and step. All that it changes must be a registered
  /// parameter or buffer: a step may be undone and taken again when it needs more memory.
  /// With micro-batches or replicas it is given a part of the batch, and each replica has a thread of its own.
  virtual void step(Step& step) = 0;

  /// One of outputs(), with a row for each of the batch's. It is called in evaluation mode, without gradients.
  virtual at::Tensor predict(const Batch& /*batch*/, const std::string& output) {
    throw Error("it lists the output '" + output + "', and does not override predict");
  }

  /// True promises that a step is only `dense` layers with biases, each into the next, and the `cross_entropy` of at
  /// most most_fused_classes that it minimizes. A CPU then does without autograd, with the same result.
  virtual bool is_dense_stack() const { return false; }

  /// What the optimizer of that name trains.
  virtual std::vector<at::Tensor> parameters_for(const std::string& /*optimizer*/) { return parameters(); }
};

namespace detail {

template <class T>
class TorchPlugin : public Trainer {
 public:
  explicit TorchPlugin(Host host)
      : Trainer(host, optimizer_names(),
                [](Host its_host) -> std::shared_ptr<TorchModel> { return std::make_shared<T>(its_host); }) {}

  static Params sections() { return Trainer::sections(T::keys(), optimizer_names()); }

  static void check(Host host) {
    Trainer::check(host, optimizer_names(), T::takes_several_inputs, T::uses_target);
    if constexpr (requires { &T::check; }) T::check(host);
  }

  static std::vector<std::string> outputs([[maybe_unused]] Host host) {
    if constexpr (requires { &T::outputs; }) return T::outputs(host);
    return {};
  }

 private:
  static std::vector<std::string> optimizer_names() {
    if constexpr (requires { T::optimizers(); }) return T::optimizers();
    return {""};
  }
};

}  // namespace detail
}  // namespace engine_sdk

/// Makes this library the model plugin `name`.
#define ENGINE_TORCH_MODEL(Class, name, summary) ENGINE_MODEL(::engine_sdk::detail::TorchPlugin<Class>, name, summary)
