#pragma once

#include <ATen/ops/cat.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/autograd.h>

#include <engine_sdk/torch/model.hpp>

#include "data/prefetcher.hpp"
#include "layers/autocast.hpp"
#include "layers/layer_context.hpp"
#include "ops/tape.hpp"
#include "optimizer/optimizer.hpp"
#include "training/freezing.hpp"

namespace engine_sdk::detail {

/// What one call of Step::minimize has given, summed over micro-batches.
struct Gradients {
  std::string optimizer;
  std::vector<at::Tensor> values;

  /// Not in place, since autograd may hand one tensor to two weights.
  void add(Gradients&& more, at::Device device) {
    if (more.optimizer != optimizer) throw Error("every part of a batch must call minimize for the same optimizers");
    for (size_t index = 0; index < values.size(); ++index) {
      const at::Tensor part = std::move(more.values[index]);
      if (part.defined()) values[index] = values[index].defined() ? values[index] + part.to(device) : part.to(device);
    }
  }
};

/// The model on one device. It takes its share of each batch, in micro-batches if need be.
class Replica final : private Step {
 public:
  /// Makes an update out of this replica's gradients and the others'.
  using Submit = std::function<void(Gradients&)>;

  struct Recorded {
    std::string name;
    at::Tensor mean;
    int64_t weight = 0;
  };

  Replica(Host host, DeviceMemory& memory, size_t index, at::Device device, bool has_siblings,
          std::function<void()> prepare_thread)
      : context{{host, memory, index == 0},
                {device, has_siblings},
                device,
                host.experiment()["fit"]["precision"].string() == "bf16",
                host.experiment()["fit"]["recompute"].boolean()},
        host_(host),
        prefetcher_(device, std::move(prepare_thread)) {
    const Value most = host.experiment()["fit"]["micro_batch_size"];
    if (most.kind() == ENGINE_VALUE_INTEGER) micro_batch_ = most.integer();
  }

  /// On the CPU, so that a seed gives the same first weights on any device.
  void build(Trainer::Factory make) {
    at::Generator(at::globalContext().defaultGenerator(at::kCPU))
        .set_current_seed(seed_for(host_.run().seed, Stream::weights, 0));
    model_ = make(host_);
    const bool fits = host_.purpose() == ENGINE_PURPOSE_FIT;
    if (fits) frozen_modules_ = freeze(*model_, host_.experiment()["init"]["freeze"]);
    set_mode(fits);
  }

  void move_to_device(const std::vector<std::string>& optimizers) {
    model_->to(context.device);
    if (at::Tensor& deviation = model_->target_scaling.deviation; deviation.defined())
      deviation = deviation.to(context.device);
    context.buffers = model_->buffers();
    context.trained.clear();
    const auto add_once = [](std::vector<at::Tensor>& list, const at::Tensor& weight) {
      if (std::ranges::none_of(list, [&](const at::Tensor& tied) { return tied.is_same(weight); }))
        list.push_back(weight);
    };
    for (const auto& name : optimizers) {
      const auto chosen = model_->parameters_for(name);
      std::vector<at::Tensor>& trained = trained_by[name] = {};
      for (const at::Tensor& weight : model_->parameters()) {
        if (!weight.requires_grad() ||
            std::ranges::none_of(chosen, [&](const auto& one) { return one.is_same(weight); }))
          continue;
        add_once(trained, weight);
        add_once(context.trained, weight);
      }
    }
  }

  NamedTensors weights() const {
    NamedTensors named;
    for (const auto& item : model_->named_parameters()) named.emplace_back(item.key(), item.value());
    for (const auto& item : model_->named_buffers()) named.emplace_back(item.key(), item.value());
    return named;
  }
  TorchModel& model() const { return *model_; }

  /// Trains if there is a `submit`, and otherwise validates. `whole` is the batch that it has a share of, and
  /// `following` its share of the next, if that is known.
  void run(const Batches& batches, int64_t index, Rows whole, Share share, const Submit& submit,
           const std::function<BatchPart()>& following) {
    if (training != static_cast<bool>(submit)) set_mode(!training);
    const bool tapes =
        training && context.device.is_cpu() && !context.in_bf16 && !context.recomputes && model_->is_dense_stack();
    const c10::AutoGradMode gradients(training && !tapes);
    const ContextScope scope(context);
    Tape::current() = tapes ? &tape_ : nullptr;
    const uint64_t seed = seed_for(host_.run().seed, training ? Stream::training : Stream::validation, index);
    submit_ = &submit;
    total_weight_ = batches.weight_of(whole);
    accumulates_ = share.rows > micro_batch_;
    // Drawing for the whole batch would take the memory that micro-batches are to save. And where rows are uneven, a
    // replica cannot find its part of the draws, and would repeat the others'.
    const bool draws_alone = accumulates_ || (share.rows != share.total && total_weight_ != std::ssize(whole));
    drop_step();
    // The first steps are looked at closely, since a change through data() leaves a tensor's version as it was.
    const bool is_watched = training && accumulates_;
    const bool sums = is_watched && steps_watched_++ < 3;
    const std::vector<double> marks = is_watched ? marks_of_parameters(sums) : std::vector<double>();
    for (int64_t first = share.first; first < share.first + share.rows; first += part_rows_) {
      context.tracker.enter(training ? Phase::forward : Phase::validation);
      part_rows_ = std::min(micro_batch_, share.first + share.rows - first);
      calls_ = 0;
      context.randomness.start(draws_alone ? scramble(seed + static_cast<uint64_t>(first)) : seed,
                               draws_alone ? Share{0, part_rows_, part_rows_} : share);
      if (context.tracker.is_profiling()) in_use_before_ = context.tracker.in_use();
      rows = whole.subspan(static_cast<size_t>(first), static_cast<size_t>(part_rows_));
      part_weight_ = batches.weight_of(rows);
      prefetcher_.fill(*this, batches, index, first, [&] {
        // What is being profiled must be all that allocates.
        if (context.tracker.is_profiling()) return BatchPart{};
        const int64_t next = first + part_rows_;
        const Rows rest =
            whole.subspan(static_cast<size_t>(next), static_cast<size_t>(share.first + share.rows - next));
        BatchPart part = rest.empty() ? following() : BatchPart{&batches, index, next, {rest.begin(), rest.end()}};
        part.rows.resize(static_cast<size_t>(std::min(micro_batch_, std::ssize(part.rows))));
        return part;
      });
      model_->step(*this);
      drop_batch();
    }
    if (is_watched) require_unchanged(marks, marks_of_parameters(sums));
    submit_gradients();
    context.tracker.enter(context.tracker.phase());
  }

  at::Tensor predict(const Batches& batches, const std::string& output, Rows wanted) {
    const c10::NoGradGuard no_grad;
    const ContextScope scope(context);
    context.tracker.enter(Phase::forward);
    std::vector<at::Tensor> parts;
    while (!wanted.empty()) {
      Batch batch{.rows = wanted.first(static_cast<size_t>(std::min(micro_batch_, std::ssize(wanted))))};
      wanted = wanted.subspan(batch.rows.size());
      context.randomness.start(seed_for(host_.run().seed, Stream::validation, batch.rows.front()), {});
      prefetcher_.fill(batch, batches, 0, 0, [&] {
        return BatchPart{&batches, 0, 0, {wanted.begin(), wanted.begin() + std::min(micro_batch_, std::ssize(wanted))}};
      });
      parts.push_back(model_->predict(batch, output).to(at::kFloat));
    }
    return parts.size() == 1 ? parts.front() : at::cat(parts);
  }

  /// Lets go of what a step that failed was holding.
  void drop_step() {
    drop_batch();
    recorded.clear();
    collected.clear();
    gradients_.clear();
  }

  void drop_prefetched() { prefetcher_.drop(); }

  LayerContext context;
  std::map<std::string, std::vector<at::Tensor>> trained_by;  ///< by optimizer
  std::vector<Recorded> recorded;
  NamedTensors collected;  ///< dense floats on the CPU

 private:
  struct ContextScope {
    explicit ContextScope(LayerContext& context)
        : autocast(context.device.type(), context.in_bf16), random(context.randomness) {
      if (context.device.is_cuda()) device.reset_device(context.device);
      LayerContext::current() = &context;
    }
    ContextScope(const ContextScope&) = delete;
    ContextScope& operator=(const ContextScope&) = delete;
    ~ContextScope() {
      LayerContext::current() = nullptr;
      Tape::current() = nullptr;
    }

    c10::OptionalDeviceGuard device;
    Autocast autocast;
    Randomness::Scope random;
  };

  std::vector<double> marks_of_parameters(bool sums) const {
    std::vector<double> marks;
    for (const at::Tensor& weight : model_->parameters())
      marks.push_back(static_cast<double>(weight._version()) + (sums ? weight.detach().sum().item<double>() : 0));
    return marks;
  }

  void require_unchanged(const std::vector<double>& before, const std::vector<double>& after) const {
    for (size_t index = 0; index < before.size(); ++index) {
      if (!std::islessgreater(before[index], after[index])) continue;
      throw Error("step() changes the parameter '" + model_->named_parameters()[index].key() +
                      "', and would do so once for each micro-batch. Move that to after_update().",
                  ENGINE_INVALID, "fit.micro_batch_size");
    }
  }

  void drop_batch() {
    static_cast<Batch&>(*this) = {};
    tape_.clear();
  }

  void set_mode(bool trains) {
    training = trains;
    model_->train(trains);
    for (const auto& module : frozen_modules_) module->eval();
  }

  void record(const std::string& name, const at::Tensor& mean) override {
    if (mean.numel() != 1) throw Error("the metric '" + name + "' must be one number: its mean over the batch");
    recorded.push_back({name, mean.detach(), part_weight_});
  }

  void collect(const std::string& name, const at::Tensor& values) override {
    if (training) throw Error("'" + name + "' can be collected only in validation: look at step.training");
    collected.emplace_back(name, values.to(at::kCPU, at::kFloat).contiguous());
  }

  void minimize(const at::Tensor& loss, const std::string& name) override {
    if (name.empty()) record("loss", loss);
    if (!training) return;
    const auto weights = trained_by.find(name);
    if (weights == trained_by.end())
      throw Error("minimize was given the optimizer '" + name + "', which optimizers() does not list");
    if (weights->second.empty()) return;
    PhaseTracker& tracker = context.tracker;
    if (tracker.is_profiling()) {
      tracker.report_kind("activations", tracker.in_use() - in_use_before_);
      tracker.end_forward_pass();
    }
    tracker.enter(Phase::backward);
    const Autocast full_precision(context.device.type(), false);
    const double share = static_cast<double>(part_weight_) / static_cast<double>(total_weight_);
    // Gradients are returned and not accumulated, so there are none to clear or keep between steps.
    Gradients found{name, Tape::current() != nullptr ? tape_.gradients(loss, share, weights->second)
                                                     : torch::autograd::grad({share == 1 ? loss : loss * share},
                                                                             weights->second, {}, false, false, true)};
    tracker.enter(Phase::backward);
    if (calls_ < gradients_.size()) {
      gradients_[calls_].add(std::move(found), context.device);
    } else {
      gradients_.push_back(std::move(found));
    }
    ++calls_;
    if (!accumulates_) submit_gradients();
    tracker.enter(Phase::forward);
  }

  void submit_gradients() {
    for (Gradients& gradients : gradients_) {
      context.tracker.enter(Phase::optimizer);
      const Autocast full_precision(context.device.type(), false);
      (*submit_)(gradients);
    }
    gradients_.clear();
    calls_ = 0;
  }

  Host host_;
  Prefetcher prefetcher_;
  int64_t micro_batch_ = INT64_MAX;
  int64_t steps_watched_ = 0;
  std::shared_ptr<TorchModel> model_;
  std::vector<std::shared_ptr<torch::nn::Module>> frozen_modules_;

  // Of the step under way.
  const Submit* submit_ = nullptr;
  int64_t total_weight_ = 0;
  int64_t part_weight_ = 0;
  int64_t part_rows_ = 0;
  bool accumulates_ = false;
  size_t calls_ = 0;
  int64_t in_use_before_ = 0;
  std::vector<Gradients> gradients_;
  Tape tape_{context.tracker};
};

}  // namespace engine_sdk::detail
