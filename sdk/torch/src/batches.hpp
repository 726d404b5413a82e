#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/index_select.h>

#include <engine_sdk/torch/model.hpp>

#include "arrays.hpp"
#include "row_order.hpp"

namespace engine_sdk::detail {

/// One split of the mapped data, as batches on the run's device.
class Batches {
 public:
  Batches(Host host, const char* split, bool shuffles, at::Device device)
      : inputs_(view_of(*host.data(split, "input"))),
        targets_(view_of(*host.data(split, "target"))),
        scale_(host.data_info("input")["scale"].number()),
        target_type_(host.data_info("target")["classes"].exists() ? at::kLong : at::kFloat),
        device_(device),
        order_(inputs_.size(0), host.experiment()["fit"]["batch_size"].integer(), shuffles, host.run().seed) {}

  int64_t count() const { return order_.batches(); }

  void fill(Step& step, int64_t index) {
    const auto rows = order_.batch(index);
    const at::Tensor chosen = at::from_blob(rows.data(), {std::ssize(rows)}, at::kLong);
    step.input = gather(inputs_, chosen).to(at::kFloat).mul_(scale_);
    step.target = gather(targets_, chosen).to(target_type_);
  }

 private:
  /// From pinned memory, a copy to a GPU does not wait for the step before.
  at::Tensor gather(const at::Tensor& whole, const at::Tensor& rows) const {
    auto shape = whole.sizes().vec();
    shape.front() = rows.size(0);
    at::Tensor batch = at::empty(shape, whole.options().pinned_memory(device_.is_cuda()));
    at::index_select_out(batch, whole, 0, rows);
    return batch.to(device_, /*non_blocking=*/true);
  }

  at::Tensor inputs_;
  at::Tensor targets_;
  double scale_;
  at::ScalarType target_type_;
  at::Device device_;
  RowOrder order_;
};

}  // namespace engine_sdk::detail
