#pragma once

#include <engine_sdk/torch/data.hpp>

#include "data/row_order.hpp"

namespace engine_sdk::detail {

using Rows = std::span<const int64_t>;

/// One split of the data, as batches on any device. Only training's is shuffled.
class Batches {
 public:
  explicit Batches(RowOrder order) : order_(std::move(order)) {}
  Batches(Host host, int64_t rows, bool trains)
      : Batches({rows, host.experiment()["fit"]["batch_size"].integer(),
                 trains && host.experiment()["fit"]["shuffle"].boolean(), host.run().seed}) {}
  virtual ~Batches() = default;

  int64_t count() const { return order_.batches(); }
  Rows rows_of(int64_t index) { return order_.batch(index); }
  /// None at the end of a pass, when the order is about to change.
  Rows rows_after(int64_t index) { return (index + 1) % count() == 0 ? Rows() : rows_of(index + 1); }

  /// Makes the tensors for `batch.rows`, which are the rows of the batch `index` from its row `first` on.
  virtual void fill(Batch& batch, int64_t index, int64_t first, at::Device device) const = 0;

  /// Moves what `fill` has left on the CPU.
  virtual void deliver(Batch& /*batch*/, at::Device /*device*/) const {}
  /// Whether `fill` may be worth a thread of its own. It then allocates nothing on a GPU.
  virtual bool may_be_slow() const { return false; }

  /// How much they count in a mean.
  virtual int64_t weight_of(Rows rows) const { return std::ssize(rows); }

  /// A batch of the rows that need the most memory, the greatest first. None if all rows are alike.
  virtual std::vector<int64_t> worst() const { return {}; }

 private:
  RowOrder order_;
};

}  // namespace engine_sdk::detail
