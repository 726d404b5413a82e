#pragma once

#include <engine_sdk/abi.h>

#include "data/dataset.hpp"

namespace engine {

/// A .npy or .csv file of predictions, written a batch at a time.
class PredictionFile {
 public:
  /// How far it has got, and what proves that the file still holds that.
  struct Mark {
    int64_t rows = 0;
    uint64_t bytes = 0;
    uint64_t crc = 0;
  };

  /// Locks it, and leaves what it holds for `go_on_from` to judge. `output` is the model's name for what it predicts.
  PredictionFile(fs::path path, const Dataset& data, std::string output);

  /// Cuts the file back to `mark`. If it no longer holds that, empties it and gives false.
  bool go_on_from(const Mark& mark);
  /// The next `rows` rows.
  void append(const engine_array& predicted, int64_t rows);
  /// Makes all that is written durable.
  const Mark& sync();
  int64_t rows_written() const { return mark_.rows; }

 private:
  std::string csv_header(size_t width) const;
  void add_csv_row(std::span<const float> values, std::string& text);
  bool is_of_classes(size_t width) const;
  std::string class_name(size_t number) const;
  std::string_view next_key();

  fs::path path_;
  const Dataset& data_;
  const Recipe& recipe_;
  std::string output_;
  Fd file_;
  Mark mark_;
  std::optional<Shape> row_shape_;
  std::string_view keys_;  ///< of the rows to come
};
BOOST_DESCRIBE_STRUCT(PredictionFile::Mark, (), (rows, bytes, crc))

bool is_csv(const fs::path& predictions);

}  // namespace engine
