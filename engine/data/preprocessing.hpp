#pragma once

#include <boost/describe/class.hpp>
#include <optional>
#include <string>
#include <vector>

#include "os/fd.hpp"

// Members are stored by name in a run's folder: add to them, and never rename one.
namespace engine {

using Shape = std::vector<int64_t>;

/// One of the arrays that a model is given.
struct Field {
  std::string name;
  uint32_t dtype = 0;
  Shape shape;  ///< of one row
  double scale = 1;

  uint64_t row_bytes() const;
};
BOOST_DESCRIBE_STRUCT(Field, (), (name, dtype, shape, scale))

/// How a table's column becomes features: one for a number, a few for a time, or one for each category.
struct Column {
  std::string name;
  std::vector<std::string> categories;  ///< "" stands for a missing value
  double fill = 0;                      ///< in place of a missing number
  double offset = 0;
  double divisor = 1;
  /// It holds dates or times, whose number is in seconds.
  bool is_time = false;
  bool day_first = false;
  std::vector<double> periods;  ///< in seconds. Each adds a sine and a cosine

  int64_t width() const { return categories.empty() ? 1 + (2 * std::ssize(periods)) : std::ssize(categories); }
};
BOOST_DESCRIBE_STRUCT(Column, (), (name, categories, fill, offset, divisor, is_time, day_first, periods))

/// What is learnt from a training source, so that any other is read in the same way.
struct Preprocessing {
  std::vector<Field> inputs;
  std::optional<Field> target;
  int64_t classes = 0;
  std::vector<std::string> class_names;  ///< none where classes have only numbers
  std::vector<Column> columns;           ///< those of a table that make up the input called "input"
  std::vector<std::string> image_columns;
  std::vector<std::string> target_columns;
};
BOOST_DESCRIBE_STRUCT(Preprocessing, (), (inputs, target, classes, class_names, columns, image_columns, target_columns))

/// What a run keeps beside its weights.
struct StoredPreprocessing {
  int version = 1;
  std::string source_hash;
  Preprocessing recipe;  ///< named as in the file
};
BOOST_DESCRIBE_STRUCT(StoredPreprocessing, (), (version, source_hash, recipe))

/// Nothing if `folder` holds none.
std::optional<StoredPreprocessing> read_preprocessing(const fs::path& folder);
void write_preprocessing(const fs::path& folder, const StoredPreprocessing& kept);

/// "1x28x28".
std::string shape_text(const Shape& shape);

}  // namespace engine
