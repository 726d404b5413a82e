#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/autograd.h>

#include <map>
#include <optional>

#include "batches.hpp"
#include "device_memory.hpp"
#include "freezing.hpp"
#include "optimizer.hpp"
#include "running_means.hpp"

namespace engine_sdk::detail {
namespace {

template <class Body>
auto translated(const Body& body) {
  try {
    return body();
  } catch (...) {
    rethrow_for_engine();
  }
}

void seed_generator(at::Device device, uint64_t seed) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  generator.set_current_seed(seed);
}

/// Switches bfloat16 on or off for a scope.
class Autocast {
 public:
  Autocast(at::DeviceType device, bool enabled) : device_(device), before_(at::autocast::is_autocast_enabled(device)) {
    at::autocast::set_autocast_enabled(device, enabled);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() { at::autocast::set_autocast_enabled(device_, before_); }

 private:
  at::DeviceType device_;
  bool before_;
};

void configure_libtorch(int threads, at::DeviceType device) {
  at::set_num_threads(threads);
  // Denormal numbers make a CPU many times slower, and the setting is each thread's own.
  at::parallel_for(0, threads, 1, [](int64_t, int64_t) { at::Context::setFlushDenormal(true); });
  at::autocast::set_autocast_dtype(device, at::kBFloat16);
  // Its copies of the weights would outlive an update.
  at::autocast::set_autocast_cache_enabled(false);
}

}  // namespace

class Trainer::Session final : private Step {
 public:
  Session(Host host, const std::vector<std::string>& optimizer_names, Factory make)
      : memory(DeviceMemory::take_charge(host)),
        host_(host),
        device_(host.on_gpu() ? at::Device(at::kCUDA, 0) : at::Device(at::kCPU)),
        in_bf16_(host.experiment()["fit"]["precision"].string() == "bf16") {
    configure_libtorch(host.run().threads, device_.type());
    const bool fits = host.purpose() == ENGINE_PURPOSE_FIT;
    const auto has = [&](const char* split) { return host.data(split, host.input_names().front().c_str()) != nullptr; };
    if (fits) batches[ENGINE_PHASE_TRAIN].emplace(host, "train", device_);
    if (has("validation")) batches[ENGINE_PHASE_VALIDATE].emplace(host, "validation", device_);
    if (has("predict")) to_predict_.emplace(host, "predict", device_);
    // On the CPU, so that a seed gives the same first weights on any device.
    seed_generator(at::kCPU, seed_for(host.run().seed, Stream::weights, 0));
    model_ = make(host);
    if (fits) frozen_modules_ = freeze(*model_, host.experiment()["init"]["freeze"]);
    set_mode(fits);
    growing_as_needed([&] {
      model_->to(device_);
      if (!fits) return;
      make_optimizers(optimizer_names);
      buffers_before_.clear();
      buffers_ = device_.is_cuda() ? model_->buffers() : std::vector<at::Tensor>{};
      for (const at::Tensor& buffer : buffers_) buffers_before_.push_back(buffer.clone());
    });
  }

  /// Gives each metric's mean for the batch to `into`, if there is one.
  void run_batch(uint32_t phase, int64_t index, RunningMeans* into) {
    if (training != (phase == ENGINE_PHASE_TRAIN)) set_mode(!training);
    const c10::AutoGradMode gradients(training);
    const bool keeps_buffers = training && !buffers_.empty();
    if (keeps_buffers) copy_all(buffers_before_, buffers_);
    int tries = 0;
    updated_ = false;
    growing_as_needed([&] {
      if (tries++ > 0 && keeps_buffers) copy_all(buffers_, buffers_before_);
      recorded_.clear();
      seed_generators(index);
      batches.at(phase)->fill(*this, index);
      const Autocast autocast(device_.type(), in_bf16_);
      model_->step(*this);
    });
    for (const auto& [name, mean] : recorded_) {
      if (into != nullptr) into->add(name, mean, input.size(0));
    }
    recorded_.clear();
    static_cast<Batch&>(*this) = {};
  }

  at::Tensor predict(const std::string& output, int64_t first_row, int64_t count) {
    if (!to_predict_) throw Error("there is nothing to predict");
    std::vector<int64_t> rows(static_cast<size_t>(count));
    std::iota(rows.begin(), rows.end(), first_row);
    const c10::NoGradGuard no_grad;
    at::Tensor result;
    growing_as_needed([&] {
      seed_generators(first_row);
      Batch batch;
      to_predict_->fill(batch, rows);
      const Autocast autocast(device_.type(), in_bf16_);
      result = model_->predict(batch, output).to(at::kFloat);
    });
    return result;
  }

  NamedTensors weights() const {
    NamedTensors named;
    for (const auto& item : model_->named_parameters()) named.emplace_back(item.key(), item.value());
    for (const auto& item : model_->named_buffers()) named.emplace_back(item.key(), item.value());
    return named;
  }

  std::unique_ptr<DeviceMemory> memory;
  std::array<std::optional<Batches>, 2> batches;  ///< by phase, as the next is
  std::array<RunningMeans, 2> means;
  std::map<std::string, Optimizer> optimizers;

 private:
  static void copy_all(const std::vector<at::Tensor>& to, const std::vector<at::Tensor>& from) {
    const c10::NoGradGuard no_grad;
    at::_foreach_copy_(to, from);
  }

  void set_mode(bool trains) {
    training = trains;
    model_->train(trains);
    for (const auto& module : frozen_modules_) module->eval();
  }

  void seed_generators(int64_t index) const {
    const uint64_t seed = seed_for(host_.run().seed, training ? Stream::training : Stream::validation, index);
    seed_generator(at::kCPU, seed);
    if (device_.is_cuda()) seed_generator(device_, seed);
  }

  template <class Work>
  void growing_as_needed(const Work& work) {
    for (;;) {
      try {
        memory->take_note_of_failure();
        work();
        return;
      } catch (const c10::Error& error) {
        if (!memory->take_note_of_failure()) throw;
        // Once weights have changed, only the last checkpoint is whole.
        if (!memory->grow_after_failure() || updated_) throw_out_of_memory(error.what_without_backtrace());
      }
    }
  }

  void make_optimizers(const std::vector<std::string>& names) {
    optimizers.clear();
    for (const auto& name : names) optimizers.emplace(name, make_optimizer(name));
    if (std::ranges::any_of(optimizers, [](const auto& entry) { return !entry.second.weights().empty(); })) return;
    if (const Value frozen = host_.experiment()["init"]["freeze"]; frozen.size() > 0)
      frozen.reject("it leaves no weights to train. To score weights as they are, use `engine evaluate`.");
    throw Error("the model has no weights to train.", ENGINE_INVALID, "model");
  }

  Optimizer make_optimizer(const std::string& name) const {
    const auto chosen = model_->parameters_for(name);
    NamedTensors trained;
    for (const auto& item : model_->named_parameters()) {
      const auto is_it = [&](const at::Tensor& other) { return other.is_same(item.value()); };
      const bool is_tied = std::ranges::any_of(trained, is_it, &NamedTensors::value_type::second);
      if (item.value().requires_grad() && std::ranges::any_of(chosen, is_it) && !is_tied)
        trained.emplace_back(item.key(), item.value());
    }
    return {UpdateRule::read(UpdateRule::settings_in(host_.experiment(), name)), trained};
  }

  void record(const std::string& name, const at::Tensor& mean) override {
    if (mean.numel() != 1) throw Error("the metric '" + name + "' must be one number: its mean over the batch");
    recorded_.emplace_back(name, mean.detach());
  }

  void minimize(const at::Tensor& loss, const std::string& name) override {
    if (name.empty()) record("loss", loss);
    if (!training) return;
    const auto optimizer = optimizers.find(name);
    if (optimizer == optimizers.end())
      throw Error("minimize was given the optimizer '" + name + "', which optimizers() does not list");
    if (optimizer->second.weights().empty()) return;
    const Autocast full_precision(device_.type(), false);
    // Gradients are returned and not accumulated, so there are none to clear or keep between steps.
    auto update =
        optimizer->second.prepare(torch::autograd::grad({loss}, optimizer->second.weights(), {}, false, false, true));
    updated_ = true;
    optimizer->second.apply(update);
  }

  Host host_;
  at::Device device_;
  bool in_bf16_;
  std::shared_ptr<TorchModel> model_;
  std::vector<std::shared_ptr<torch::nn::Module>> frozen_modules_;
  std::optional<Batches> to_predict_;
  // On a GPU, a step that runs out of memory is undone and repeated, and its forward pass may have moved these.
  std::vector<at::Tensor> buffers_;
  std::vector<at::Tensor> buffers_before_;
  NamedTensors recorded_;
  bool updated_ = false;
};

Trainer::Trainer(Host host, const std::vector<std::string>& optimizers, Factory make)
    : host_(host), session_(translated([&] { return std::make_unique<Session>(host, optimizers, make); })) {}

Trainer::~Trainer() = default;

Plan Trainer::plan() const {
  const auto& [train, validation] = session_->batches;
  return {train ? train->count() : 0, validation ? validation->count() : 0};
}

void Trainer::begin(uint32_t phase) { session_->means.at(phase).clear(); }

uint32_t Trainer::step(uint32_t phase) {
  const int64_t index = phase == ENGINE_PHASE_TRAIN ? host_.run().step : host_.run().validation_batch;
  translated([&] { session_->run_batch(phase, index, &session_->means.at(phase)); });
  return ENGINE_STEPPED;
}

void Trainer::rehearse() {
  if (session_->batches[ENGINE_PHASE_VALIDATE])
    translated([&] { session_->run_batch(ENGINE_PHASE_VALIDATE, 0, nullptr); });
}

void Trainer::predict(const std::string& output, int64_t first_row, int64_t rows, const Writer& writer) {
  translated([&] { save_tensor(writer, output, session_->predict(output, first_row, rows)); });
}

void Trainer::metrics(uint32_t phase, const MetricSink& sink) {
  translated([&] { session_->means.at(phase).report(sink); });
}

void Trainer::set_hyperparameter(const std::string& key, double value) {
  for (auto& [name, optimizer] : session_->optimizers) {
    const std::string table = name.empty() ? "optimizer." : "optimizers." + name + ".";
    if (!key.starts_with(table)) continue;
    (key.ends_with(".learning_rate") ? optimizer.rule.learning_rate : optimizer.rule.weight_decay) = value;
    return;
  }
  throw Error(key + " cannot change during a run");
}

void Trainer::save(uint32_t part, const Writer& writer) {
  translated([&] {
    if (part == ENGINE_STATE_WEIGHTS) {
      for (const auto& [name, tensor] : session_->weights()) save_tensor(writer, name, tensor);
      return;
    }
    for (const auto& [name, optimizer] : session_->optimizers) {
      const std::string prefix = "optimizer:" + name + "/";
      for (const auto& [slot, tensor] : optimizer.state()) save_tensor(writer, prefix + slot, tensor);
      writer.value(prefix + "steps", optimizer.steps);
    }
    session_->means[ENGINE_PHASE_TRAIN].save(writer);
  });
}

void Trainer::load(uint32_t part, const Reader& reader) {
  translated([&] {
    if (part == ENGINE_STATE_WEIGHTS) {
      for (const auto& [name, tensor] : session_->weights()) load_tensor(reader, name, tensor);
      return;
    }
    for (auto& [name, optimizer] : session_->optimizers) {
      const std::string prefix = "optimizer:" + name + "/";
      for (const auto& [slot, tensor] : optimizer.state()) load_tensor(reader, prefix + slot, tensor);
      reader.value(prefix + "steps", optimizer.steps);
    }
    session_->means[ENGINE_PHASE_TRAIN].load(reader);
  });
}

MemoryUsage Trainer::memory_usage(int32_t /*device*/) const { return session_->memory->usage(); }
void Trainer::set_memory_limit(int32_t /*device*/, uint64_t bytes) { session_->memory->set_limit(bytes); }

}  // namespace engine_sdk::detail
