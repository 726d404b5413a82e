#pragma once

#include <torch/nn/module.h>

#include <engine_sdk/torch/data.hpp>
#include <engine_sdk/torch/fused.hpp>
#include <engine_sdk/torch/layers.hpp>
#include <engine_sdk/torch/plugin.hpp>
#include <engine_sdk/torch/target_scaling.hpp>
#include <map>

// A model on the libtorch layer is a module and a loss. Devices, batches, optimizers, saved state and memory
// accounting come with it.
//
//   class Net : public engine_sdk::TorchModel {
//    public:
//     static engine_sdk::Params keys();                      // those of [model]
//     static engine_sdk::Params fit_keys();                  // optional: more for [fit], or other defaults
//     static void check(engine_sdk::Host);                   // optional
//     static engine_sdk::Directions directions();            // optional: which way its metrics should go
//     static std::vector<std::string> optimizers();          // optional: the names of several
//     static std::vector<std::string> outputs(engine_sdk::Host);  // optional: what `predict` can give
//     explicit Net(engine_sdk::Host);                        // builds on the CPU, and is then moved
//     void step(engine_sdk::Step& step) override { step.minimize(loss(forward(step.input), step.target)); }
//   };
//   ENGINE_TORCH_MODEL(Net, "net", "What it is")
//
// It takes the engine's [data], unless it reads its own as <engine_sdk/torch/data.hpp> shows.

namespace engine_sdk {

/// One batch, of training or of validation.
class Step : public Batch {
 public:
  virtual ~Step() = default;

  bool training = false;

  /// Reports this batch's mean of something. The metric is its mean over the epoch.
  virtual void record(const std::string& name, const at::Tensor& mean) = 0;

  /// In validation, adds the numbers of a tensor to a list, for a metric that is no mean. See `summarize`.
  virtual void collect(const std::string& name, const at::Tensor& values) = 0;

  /// In training, takes one step of the optimizer down `loss`. A model's only optimizer has no name, and its loss
  /// is recorded as "loss".
  virtual void minimize(const at::Tensor& loss, const std::string& optimizer) = 0;
  void minimize(const at::Tensor& loss) { minimize(loss, ""); }
};

/// The training or the validation of an epoch, so far.
struct Summary {
  std::map<std::string, double> means;                  ///< of what was recorded
  std::map<std::string, std::vector<float>> collected;  ///< in the order of the rows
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

  /// Once after each update by that optimizer, however the batch was divided, and without gradients: the place to clip,
  /// decay or average weights.
  virtual void after_update(const std::string& /*optimizer*/) {}

  /// A key of [model] that is declared live() has been changed, by `engine set` or a callback: "model.temperature".
  virtual void set_hyperparameter(const std::string& /*key*/, double /*value*/) {}

  /// Adds the metrics that are not means: perplexity from the mean loss, or a ranking's score from what was collected.
  virtual void summarize(const Summary& /*summary*/, const MetricSink& /*sink*/) const {}

  /// One of outputs(), with a row for each of the batch's. It is called in evaluation mode, without gradients.
  virtual at::Tensor predict(const Batch& /*batch*/, const std::string& output) {
    throw Error("it lists the output '" + output + "', and does not override predict");
  }

  /// True promises that a step is only `dense` layers with biases, each into the next, and the `cross_entropy` of at
  /// most most_fused_classes that it minimizes. A CPU then does without autograd, with the same result.
  virtual bool is_dense_stack() const { return false; }

  /// What the optimizer of that name trains.
  virtual std::vector<at::Tensor> parameters_for(const std::string& /*optimizer*/) { return parameters(); }

  /// A regression opts in by setting this in its constructor.
  TargetScaling target_scaling;
};

namespace detail {

template <class T>
concept ReadsOwnData = requires { typename T::Data; };

template <class T>
class TorchPlugin : public Trainer {
 public:
  explicit TorchPlugin(Host host) : Trainer(host, optimizer_names(), make, own_data(host)) {}

  static uint64_t flags() { return Trainer::flags() | (ReadsOwnData<T> ? 0 : ENGINE_MODEL_USES_DATA); }

  static Params sections() {
    ENGINE_SDK_PUBLIC(fit_keys);
    ENGINE_SDK_PUBLIC(directions);
    ENGINE_SDK_PUBLIC(optimizers);
    ENGINE_SDK_PUBLIC(outputs);
    Keys keys{.model = T::keys()};
    if constexpr (ReadsOwnData<T>) keys.own_data = T::Data::keys();
    if constexpr (requires { T::fit_keys(); }) keys.fit = T::fit_keys();
    return Trainer::sections(std::move(keys), optimizer_names());
  }

  static void check(Host host) {
    check_optimizers(host, optimizer_names());
    if constexpr (requires {
                    requires std::is_same_v<decltype(&T::set_hyperparameter),
                                            decltype(&TorchModel::set_hyperparameter)>;
                  })
      refuse_live_keys(T::keys());
    if (const OwnData* data = own_data(host)) {
      check_own_data(host, *data);
    } else {
      check_data(host, T::takes_several_inputs, T::uses_target);
    }
    if constexpr (requires { &T::check; }) T::check(host);
  }

  static Directions directions() {
    if constexpr (requires { T::directions(); }) return T::directions();
    return {};
  }

  static std::vector<std::string> outputs([[maybe_unused]] Host host) {
    if constexpr (requires { &T::outputs; }) return T::outputs(host);
    return {};
  }

 protected:
  /// A process holds one model, so what check has opened serves the run.
  static const OwnData* own_data([[maybe_unused]] Host host) {
    if constexpr (ReadsOwnData<T>) {
      static const typename T::Data opened(host);
      return &opened;
    }
    return nullptr;
  }

 private:
  static std::shared_ptr<TorchModel> make(Host host) {
    if constexpr (ReadsOwnData<T>) {
      return std::make_shared<T>(host, static_cast<const T::Data&>(*own_data(host)));
    } else {
      return std::make_shared<T>(host);
    }
  }

  static std::vector<std::string> optimizer_names() {
    if constexpr (requires { T::optimizers(); }) return T::optimizers();
    return {""};
  }
};

template <class T>
class OwnDataPlugin : public TorchPlugin<T> {
 public:
  explicit OwnDataPlugin(Host host) : TorchPlugin<T>(host), data_(*TorchPlugin<T>::own_data(host)) {}

  int64_t given_rows() const { return (data_.to_predict ? data_.to_predict : data_.validation)->size(); }
  void csv_header(const std::string& output, size_t count, const LineSink& sink) const {
    data_.csv_header(output, count, sink);
  }
  void csv_lines(const std::string& output, int64_t row, std::span<const float> values, const LineSink& sink) const {
    data_.csv_lines(output, row, values, sink);
  }

 private:
  const OwnData& data_;
};

template <class T>
using PluginFor = std::conditional_t<ReadsOwnData<T>, OwnDataPlugin<T>, TorchPlugin<T>>;

}  // namespace detail
}  // namespace engine_sdk

/// Makes this library the model plugin `name`.
#define ENGINE_TORCH_MODEL(Class, name, summary) ENGINE_MODEL(::engine_sdk::detail::PluginFor<Class>, name, summary)
