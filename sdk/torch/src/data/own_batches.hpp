#pragma once

#include <ranges>

#include "data/batches.hpp"

namespace engine_sdk::detail {

/// One split of a model's own data.
class OwnBatches final : public Batches {
 public:
  OwnBatches(Host host, const Examples& examples, bool trains)
      : Batches(host, examples.size(), trains),
        examples_(examples),
        batch_size_(std::min(examples.size(), host.experiment()["fit"]["batch_size"].integer())),
        seed_(host.run().seed),
        trains_(trains) {}

  void fill(Batch& batch, int64_t index, int64_t first, at::Device device) const override {
    // By a row's place in the whole batch, so that micro-batches and replicas change nothing.
    std::vector<uint64_t> seeds(trains_ ? batch.rows.size() : 0);
    for (uint64_t& seed : seeds) seed = scramble(seed_for(seed_, Stream::augmentation, index) + first++);
    examples_.fill(batch, seeds);
    if (device.is_cuda()) replace_each(batch, [](const at::Tensor& tensor) { return tensor.pin_memory(); });
  }

  void deliver(Batch& batch, at::Device device) const override {
    if (device.is_cuda())
      replace_each(batch, [&](const at::Tensor& tensor) { return tensor.to(device, /*non_blocking=*/true); });
  }

  bool may_be_slow() const override { return true; }

  int64_t weight_of(Rows rows) const override {
    int64_t sum = 0;
    for (const int64_t row : rows) sum += examples_.weight(row);
    return sum;
  }

  std::vector<int64_t> worst() const override {
    const auto all = std::views::iota(int64_t{0}, examples_.size());
    const auto extent = [&](int64_t row) { return examples_.extent(row); };
    if (std::ranges::all_of(all, [&](int64_t row) { return extent(row) == extent(0); })) return {};
    std::vector<int64_t> rows(static_cast<size_t>(batch_size_));
    std::ranges::partial_sort_copy(all, rows, std::ranges::greater(), extent, extent);
    return rows;
  }

 private:
  template <class Change>
  static void replace_each(Batch& batch, const Change& change) {
    for (auto& [name, tensor] : batch.inputs) tensor = tensor.defined() ? change(tensor) : tensor;
    for (at::Tensor* tensor : {&batch.input, &batch.target}) *tensor = tensor->defined() ? change(*tensor) : *tensor;
  }

  const Examples& examples_;
  int64_t batch_size_;
  uint64_t seed_;
  bool trains_;
};

}  // namespace engine_sdk::detail
