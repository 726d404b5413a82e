#pragma once

#include <engine_sdk/abi.h>

#include "data/csv_layout.hpp"
#include "data/dataset.hpp"

namespace engine {

/// A .npy or .csv file of predictions, written a batch at a time.
class PredictionFile {
 public:
  /// How far it has got, and what proves that the file still holds that.
  struct ResumePoint {
    int64_t rows = 0;
    uint64_t bytes = 0;
    uint64_t crc = 0;
  };

  /// Locks it, and leaves what it holds for `resume_from` to judge. It is to have that many rows.
  PredictionFile(fs::path path, int64_t rows, CsvLayout layout);

  /// Cuts the file back to `mark`. If it no longer holds that, empties it and gives false.
  bool resume_from(const ResumePoint& mark);
  /// The next `rows` rows.
  void append(const engine_array& predicted, int64_t rows);
  /// Makes all that is written durable.
  const ResumePoint& sync();
  int64_t rows_written() const { return mark_.rows; }

 private:
  fs::path path_;
  int64_t rows_;
  CsvLayout layout_;
  Fd file_;
  ResumePoint mark_;
  std::optional<Shape> row_shape_;
};
BOOST_DESCRIBE_STRUCT(PredictionFile::ResumePoint, (), (rows, bytes, crc))

bool is_csv(const fs::path& predictions);

}  // namespace engine
