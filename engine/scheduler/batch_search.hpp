#pragma once

#include <map>
#include <optional>

#include "run/units.hpp"

namespace engine::scheduler {

/// Finds the largest batch that fits a device, from as few short runs as it can.
class BatchSearch {
 public:
  /// `rows` is all the training data, which no batch can exceed.
  BatchSearch(Bytes capacity, int64_t rows) : capacity_(capacity), too_large_(rows + 1), rows_(rows) {}

  struct Fit {
    Bytes footprint;
    Bytes for_rows;  ///< the part of it that grows with the batch, as far as one run can tell
    Seconds step_time{};
  };
  void note_fit(int64_t batch, const Fit& fit);
  void note_failure(int64_t batch) { too_large_ = std::min(too_large_, batch); }

  /// Nothing when the answer is known, or when the next run's steps would be too slow to wait for.
  std::optional<int64_t> next() const;

  struct Answer {
    int64_t batch = 0;  ///< 0 if not even one row fits
    bool was_run = true;
  };
  Answer answer() const;
  /// What a batch would take, going by those that fit, of which there must be one.
  Bytes estimate(int64_t batch) const;

 private:
  double bytes_per_row() const;
  /// The next batch that is worth trying, whatever it costs.
  std::optional<int64_t> target() const;

  Bytes capacity_;
  int64_t too_large_;
  int64_t rows_;
  std::map<int64_t, Fit> fits_;
};

}  // namespace engine::scheduler
