#pragma once

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include <engine_sdk/torch/model.hpp>

#include "data/arrays.hpp"
#include "data/augmentation.hpp"
#include "data/batches.hpp"
#include "ops/kernels.hpp"

namespace engine_sdk::detail {

/// One split of the engine's mapped data. Only training's is augmented.
class MappedBatches final : public Batches {
 public:
  MappedBatches(Host host, const std::string& split)
      : Batches(host, host.data(split.c_str(), host.input_names().front().c_str())->shape[0], split == "train"),
        inputs_(inputs_of(host, split)),
        target_type_(host.data_info("target")["classes"].exists() ? at::kLong : at::kFloat),
        seed_(host.run().seed),
        augmentation_(split == "train" ? host.experiment()["data"]["augment"] : Value(host.get(), nullptr)) {
    if (const engine_array* targets = host.data(split.c_str(), "target")) targets_ = view_of(*targets);
  }

  void fill(Batch& batch, int64_t index, int64_t first, at::Device device) const override {
    for (const Input& input : inputs_) {
      at::Tensor& tensor = batch.inputs[input.name];
      tensor = device.is_cpu() && input.rows.scalar_type() == at::kByte
                   ? scaled_bytes(input, batch.rows)
                   : gather(input.rows, batch.rows, device).to(at::kFloat).mul_(input.scale);
      if (augmentation_.is_on() && tensor.dim() == 4)
        tensor = augmentation_.apply(tensor, seed_for(seed_, Stream::augmentation, index), first);
    }
    batch.input = batch.inputs.at(inputs_.front().name);
    if (targets_.defined()) batch.target = gather(targets_, batch.rows, device).to(target_type_);
  }

 private:
  struct Input {
    std::string name;
    at::Tensor rows;
    double scale = 1;
  };

  static std::vector<Input> inputs_of(Host host, const std::string& split) {
    const auto names = host.input_names();
    std::vector<Input> inputs(names.size());
    std::ranges::transform(names, inputs.begin(), [&](const std::string& name) {
      return Input{name, view_of(*host.data(split.c_str(), name.c_str())),
                   host.data_info(name.c_str())["scale"].number()};
    });
    return inputs;
  }

  /// Images on a CPU, gathered, converted and scaled in one pass.
  static at::Tensor scaled_bytes(const Input& input, Rows rows) {
    auto shape = input.rows.sizes().vec();
    shape.front() = std::ssize(rows);
    at::Tensor batch = at::empty(shape, at::kFloat);
    const int64_t width = batch.numel() / shape.front();
    const auto* from = input.rows.const_data_ptr<uint8_t>();
    auto* to = batch.mutable_data_ptr<float>();
    at::parallel_for(0, shape.front(), 1 + (65536 / width), [&](int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row) {
        // The hardware prefetcher cannot predict shuffled rows.
        for (int64_t at = 0; row + 2 < end && at < std::min<int64_t>(width, 1024); at += 64)
          __builtin_prefetch(from + (rows[row + 2] * width) + at);
        scale_bytes(from + (rows[row] * width), width, static_cast<float>(input.scale), to + (row * width));
      }
    });
    return batch;
  }

  /// From pinned memory, a copy to a GPU does not wait for the step before.
  static at::Tensor gather(const at::Tensor& whole, Rows rows, at::Device device) {
    auto shape = whole.sizes().vec();
    shape.front() = std::ssize(rows);
    at::Tensor batch = at::empty(shape, whole.options().pinned_memory(device.is_cuda()));
    // index_select's overhead alone is more than this copy.
    const size_t width = batch.nbytes() / rows.size();
    const auto* from = static_cast<const char*>(whole.const_data_ptr());
    auto* to = static_cast<char*>(batch.mutable_data_ptr());
    for (size_t row = 0; row < rows.size(); ++row) std::memcpy(to + (row * width), from + (rows[row] * width), width);
    return batch.to(device, /*non_blocking=*/true);
  }

  std::vector<Input> inputs_;
  at::Tensor targets_;
  at::ScalarType target_type_;
  uint64_t seed_;
  Augmentation augmentation_;
};

}  // namespace engine_sdk::detail
