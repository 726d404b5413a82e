#pragma once

#include <ATen/Parallel.h>

#include <deque>
#include <set>

#include "data/mapped_batches.hpp"
#include "data/own_batches.hpp"
#include "optimizer/weight_average.hpp"
#include "training/fault_site.hpp"
#include "training/replica.hpp"
#include "training/replica_thread_pool.hpp"
#include "training/running_means.hpp"
#include "training/set_aside.hpp"

namespace engine_sdk::detail {

/// A run's replicas, which each take a share of every batch. The first has the optimizers, and the weights and buffers
/// that count: the others' are copies.
class Trainer::Session {
 public:
  Session(Host host, const std::vector<std::string>& optimizer_names, Factory make, const OwnData* own_data)
      : memory(DeviceMemory::install(host)),
        host_(host),
        thread_pool_(host.device_count(), [this](size_t member) { prepare_thread(member); }),
        offered_(host.device_count()) {
    prepare_thread(0);
    if (host.on_gpu()) choose_algorithms(host.experiment()["fit"]);
    const bool fits = host.purpose() == ENGINE_PURPOSE_FIT;
    const auto open = [&](const std::string& split, auto own_split) -> std::unique_ptr<Batches> {
      if (own_data != nullptr)
        return own_data->*own_split ? std::make_unique<OwnBatches>(host, *(own_data->*own_split), split == "train")
                                    : nullptr;
      if (host.data(split.c_str(), host.input_names().front().c_str()) == nullptr) return nullptr;
      return std::make_unique<MappedBatches>(host, split);
    };
    if (fits) batches[ENGINE_PHASE_TRAIN] = open("train", &OwnData::train);
    batches[ENGINE_PHASE_VALIDATE] = open("validation", &OwnData::validation);
    to_predict_ = open("predict", &OwnData::to_predict);
    for (size_t index = 0; index < host.device_count(); ++index) {
      const at::Device device = host.on_gpu() ? at::Device(at::kCUDA, static_cast<at::DeviceIndex>(index)) : at::kCPU;
      Replica& replica = replicas_.emplace_back(host, *memory, index, device, host.device_count() > 1,
                                                [this, index] { prepare_thread(index); });
      if (index == 0) explain_crashes([this](const std::string& line) { return place_of_fault(line); });
      memory->use_on_this_thread(index);
      growing_as_needed([&] {
        replica.build(make);
        replica.move_to_device(fits ? optimizer_names : std::vector<std::string>{});
        if (fits && device.is_cuda() && index == 0) buffers_before_ = clones_of(replica.context.buffers);
      });
    }
    memory->use_on_this_thread(0);
    if (!fits) return;
    if (const Value scales = host.experiment()["data"]["scale_target"];
        own_data == nullptr && scales.exists() && scales.boolean() && !first().model().target_scaling.is_on())
      scales.reject(
          "this needs a regression whose last layer is linear and has a bias. A plugin opts in by target_scaling.");
    if (tracker().is_profiling()) report_weights();
    tracker().enter(Phase::optimizer);
    growing_as_needed([&] { make_optimizers(); });
    tracker().enter(Phase::loading);
  }

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    explain_crashes(nullptr);
    // It reads the splits, some of which go before the replicas.
    for (Replica& replica : replicas_) replica.drop_prefetched();
  }

  void step(uint32_t phase, int64_t index) {
    const auto& split = batches.at(phase);
    if (!split) throw Error("there is no data for this phase");
    const bool trains = phase == ENGINE_PHASE_TRAIN;
    run_batch(*split, index, split->rows_of(index), trains ? Task::train : Task::validate, split->rows_after(index));
    for (Replica& replica : replicas_) {
      for (const auto& [name, mean, weight] : std::exchange(replica.recorded, {}))
        means.at(phase).add(name, mean.is_cuda() ? mean.to(first().context.device) : mean, weight);
      for (const auto& [name, values] : std::exchange(replica.collected, {})) means.at(phase).collect(name, values);
    }
    if (trains && !std::exchange(has_trained_, true)) after_first_step();
    if (trains && index + 1 == split->count() && !has_updated())
      host_.record_event("warning", "It has been through its training data, and step() has not called minimize.");
  }

  /// Runs each split's largest batch, and leaves the state as it was.
  void rehearse() {
    if (const auto& split = batches[ENGINE_PHASE_TRAIN]) {
      if (const auto rows = worst_for_each_replica(*split); !rows.empty()) {
        hold_average(false);
        const SetAside before(first().weights(), host_.run().dir);
        run_batch(*split, 0, rows, Task::rehearse_training);
        before.put_back();
        share_parameters();
      }
    }
    if (const auto& split = batches[ENGINE_PHASE_VALIDATE]) {
      const auto rows = worst_for_each_replica(*split);
      run_batch(*split, 0, rows.empty() ? split->rows_of(0) : Rows(rows), Task::validate);
    }
    for (Replica& replica : replicas_) replica.drop_step();
    if (!to_predict_ || output_.empty()) return;
    if (const auto rows = to_predict_->worst(); !rows.empty()) predict(output_, rows);
  }

  at::Tensor predict(const std::string& output, Rows rows) {
    if (!to_predict_) throw Error("there is nothing to predict");
    output_ = output;
    at::Tensor result;
    growing_as_needed([&] { result = first().predict(*to_predict_, output, rows); });
    return result;
  }

  bool has_updated() const {
    return std::ranges::any_of(optimizers, [](const auto& entry) { return entry.second.steps > 0; });
  }

  /// Whether the model is to have the averages of its weights, where there are any, or the weights as they are trained.
  void hold_average(bool wanted) {
    if (averages.empty() || std::exchange(holds_average_, wanted) == wanted) return;
    for (auto& [name, average] : averages) average.swap();
    share_parameters();
  }

  void share_parameters() {
    for (size_t other = 1; other < replicas_.size(); ++other)
      copy_all(replicas_[other].model().parameters(), first().model().parameters());
  }

  Replica& first() { return replicas_.front(); }
  std::deque<Replica>& replicas() { return replicas_; }

  std::unique_ptr<DeviceMemory> memory;
  std::array<std::unique_ptr<Batches>, 2> batches;  ///< by phase, as the next is
  std::array<RunningMeans, 2> means;
  std::map<std::string, Optimizer> optimizers;
  std::map<std::string, WeightAverage> averages;  ///< by optimizer

 private:
  enum class Task : uint8_t { validate, train, rehearse_training };

  Share share_of(size_t rows, size_t member) const {
    const auto edge = [&](size_t at) { return static_cast<int64_t>(rows * at / std::min(replicas_.size(), rows)); };
    return {edge(member), edge(member + 1) - edge(member), static_cast<int64_t>(rows)};
  }

  /// Any replica may get the largest rows.
  std::vector<int64_t> worst_for_each_replica(const Batches& split) const {
    const std::vector<int64_t> worst = split.worst();
    std::vector<int64_t> rows;
    for (size_t member = 0; rows.size() < worst.size(); ++member)
      rows.insert(rows.end(), worst.begin(), worst.begin() + share_of(worst.size(), member).rows);
    return rows;
  }

  void run_batch(const Batches& split, int64_t index, Rows rows, Task task, Rows next = {}) {
    hold_average(task == Task::validate);
    const size_t members = std::min(replicas_.size(), rows.size());
    const auto& buffers = first().context.buffers;
    const bool keeps_buffers = task != Task::validate && !buffers_before_.empty();
    if (keeps_buffers) copy_all(buffers_before_, buffers);
    int tries = 0;
    growing_as_needed([&] {
      if (tries++ > 0 && keeps_buffers) copy_all(buffers, buffers_before_);
      for (size_t other = 1; other < members; ++other) copy_all(replicas_[other].context.buffers, buffers);
      thread_pool_.run(members, [&](size_t member) {
        const Replica::Submit submit = [&](Gradients& gradients) {
          offered_[member] = &gradients;
          thread_pool_.barrier(member, [&] { update(members, task); });
        };
        const auto following = [&] {
          if (member >= next.size()) return BatchPart{};
          const Share share = share_of(next.size(), member);
          return BatchPart{
              &split, index + 1, share.first, {next.begin() + share.first, next.begin() + share.first + share.rows}};
        };
        replicas_[member].run(split, index, rows, share_of(rows.size(), member),
                              task != Task::validate ? submit : nullptr, std::cref(following));
      });
    });
    updated_ = false;
  }

  static void copy_all(const std::vector<at::Tensor>& to, const std::vector<at::Tensor>& from) {
    const c10::NoGradGuard no_grad;
    // With mixed types, as in batch norm's statistics and its count, it would copy them one by one.
    std::map<at::ScalarType, std::array<std::vector<at::Tensor>, 2>> by_type;
    for (size_t index = 0; index < to.size(); ++index) {
      auto& [targets, sources] = by_type[to[index].scalar_type()];
      targets.push_back(to[index]);
      sources.push_back(from[index]);
    }
    for (const auto& [type, lists] : by_type) at::_foreach_copy_(lists[0], lists[1]);
  }

  static void choose_algorithms(const Value& fit) {
    // cuDNN's fastest add in an order that changes from run to run.
    const bool is_deterministic = !fit["deterministic"].exists() || fit["deterministic"].boolean();
    at::globalContext().setDeterministicCuDNN(is_deterministic);
    at::globalContext().setBenchmarkCuDNN(!is_deterministic);
    if (fit["precision"].string() == "tf32") at::globalContext().setAllowTF32CuBLAS(true);
  }

  static std::vector<at::Tensor> clones_of(std::vector<at::Tensor> tensors) {
    for (at::Tensor& tensor : tensors) tensor = tensor.clone();
    return tensors;
  }

  PhaseTracker& tracker() { return first().context.tracker; }

  void prepare_thread(size_t member) const {
    const int threads = host_.run().threads;
    memory->use_on_this_thread(member);
    at::set_num_threads(threads);
    // Denormal numbers make a CPU many times slower, and the setting is each thread's own.
    at::parallel_for(0, threads, 1, [](int64_t, int64_t) { at::Context::setFlushDenormal(true); });
  }

  template <class Work>
  void growing_as_needed(const Work& work) {
    for (;;) {
      try {
        memory->take_note_of_failure();
        work();
        return;
      } catch (const c10::Error& error) {
        if (!memory->take_note_of_failure() && !mentions_out_of_memory(error.what_without_backtrace()))
          throw Error(place_of_fault(line_in(error.what())) + ": " + error.what_without_backtrace());
        for (Replica& replica : replicas_) {
          replica.drop_step();
          replica.drop_prefetched();
        }
        // A step that has already changed weights cannot be retried.
        if (memory->grow_after_failure() && !updated_) continue;
        const std::string explanation = replicas_.at(memory->device_that_failed()).context.tracker.explain_shortage();
        tracker().enter(Phase::loading);
        if (tracker().is_profiling()) tracker().end_forward_pass();
        throw Error(explanation, ENGINE_OUT_OF_MEMORY);
      } catch (const std::logic_error& error) {
        throw Error(place_of_fault("") + ": " + error.what());
      }
    }
  }

  std::string place_of_fault(const std::string& line) {
    const LayerContext* own = LayerContext::current();
    return (own != nullptr ? own->tracker : tracker()).place(line);
  }

  void update(size_t members, Task task) {
    Gradients& sum = *offered_.front();
    for (size_t other = 1; other < members; ++other) sum.add(std::move(*offered_[other]), first().context.device);
    Optimizer& optimizer = optimizers.at(sum.optimizer);
    auto prepared = optimizer.prepare(sum.values);
    if (task == Task::rehearse_training) return;
    updated_ = true;
    optimizer.apply(prepared);
    for (size_t other = 1; other < replicas_.size(); ++other)
      copy_all(replicas_[other].trained_by.at(sum.optimizer), optimizer.weights());
    const c10::NoGradGuard no_grad;
    for (const Replica& replica : replicas_) replica.model().after_update(sum.optimizer);
    if (const auto average = averages.find(sum.optimizer); average != averages.end())
      average->second.update(optimizer.steps);
    if (prepared.gradient_norm.defined())
      first().recorded.push_back(
          {sum.optimizer + (sum.optimizer.empty() ? "" : ".") + "gradient_norm", prepared.gradient_norm, 1});
  }

  void make_optimizers() {
    optimizers.clear();
    averages.clear();
    std::set<const void*> averaged;
    const NamedTensors weights = first().weights();
    for (const auto& [name, trained] : first().trained_by) {
      NamedTensors named;
      for (const at::Tensor& weight : trained)
        named.push_back(*std::ranges::find_if(weights, [&](const auto& one) { return one.second.is_same(weight); }));
      const Value settings = UpdateRule::settings_in(host_.experiment(), name);
      const UpdateRule rule = UpdateRule::read(settings);
      std::vector<std::string> names(named.size());
      std::ranges::transform(named, names.begin(), [](const auto& one) { return one.first; });
      optimizers.emplace(name, Optimizer(rule, named, groups_of(settings, names)));
      if (!rule.ema_momentum) continue;
      // A weight that two optimizers train has the first one's average.
      std::erase_if(named, [&](const auto& one) { return !averaged.insert(one.second.unsafeGetTensorImpl()).second; });
      averages.emplace(name, WeightAverage(named, *rule.ema_momentum));
    }
    if (!first().context.trained.empty()) return;
    if (const Value frozen = host_.experiment()["init"]["freeze"]; frozen.size() > 0)
      frozen.reject("it leaves no weights to train. To score weights as they are, use `engine evaluate`.");
    throw Error("the model has no weights to train.", ENGINE_INVALID, "model");
  }

  /// By arithmetic, so that it is known even if the optimizers do not fit.
  void report_weights() {
    const auto bytes_of = [](const std::vector<at::Tensor>& tensors) {
      int64_t bytes = 0;
      for (const at::Tensor& tensor : tensors) bytes += static_cast<int64_t>(tensor.nbytes());
      return bytes;
    };
    for (const auto& [name, weight] : first().weights()) tracker().add_weight(name, weight.nbytes());
    int64_t state = 0;
    for (const auto& [name, trained] : first().trained_by) {
      const UpdateRule rule = UpdateRule::read(UpdateRule::settings_in(host_.experiment(), name));
      for (const auto& slot : rule.slot_names()) state += slot.empty() ? 0 : bytes_of(trained);
      state += rule.ema_momentum ? bytes_of(trained) : 0;
    }
    tracker().report_kind("parameters", bytes_of(first().model().parameters()) + bytes_of(first().context.buffers));
    tracker().report_kind("gradients", bytes_of(first().context.trained));
    tracker().report_kind("optimizer_state", state);
  }

  void after_first_step() {
    if (first().context.has_run_layers) return;
    if (first().context.recomputes)
      host_.record_event("warning", "fit.recompute does nothing, since the model does not use engine_sdk::Layers.");
    if (!tracker().is_profiling()) return;
    for (const auto& child : first().model().named_children()) tracker().report_module(child.key());
  }

  Host host_;
  std::deque<Replica> replicas_;
  ReplicaThreadPool thread_pool_;
  std::vector<Gradients*> offered_;
  std::unique_ptr<Batches> to_predict_;
  std::string output_;  ///< what it has been predicting
  // On a GPU, a step that runs out of memory is undone and repeated, and its forward pass may have moved the buffers.
  std::vector<at::Tensor> buffers_before_;
  bool updated_ = false;
  bool has_trained_ = false;
  bool holds_average_ = false;
};

}  // namespace engine_sdk::detail
