#include "data/tables/table_preprocessing.hpp"

#include <engine_sdk/abi.h>

#include <list>

#include "data/error.hpp"
#include "data/images/image.hpp"
#include "data/images/image_field.hpp"
#include "data/tables/column_survey.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::vector<size_t> columns_named(const Table& table, const std::vector<std::string>& names, const char* key) {
  std::vector<size_t> indices(names.size());
  try {
    std::ranges::transform(names, indices.begin(), [&](const std::string& name) { return table.column(name); });
  } catch (const UsageError& error) {
    throw DataError(key, error.what());
  }
  return indices;
}

bool has(const std::vector<size_t>& indices, size_t index) { return std::ranges::count(indices, index) > 0; }

class Learner {
 public:
  Learner(Table& table, const ReadOptions& reading, Decoding& decoding)
      : table_(table),
        reading_(reading),
        decoding_(decoding),
        image_columns_(columns_named(table, reading.images, "data.images")),
        images_(image_columns_.size(), ImageSurvey(reading)) {
    const auto targets = columns_named(table, reading.target, "data.target");
    const auto dropped = columns_named(table, reading.drop, "data.drop");
    const auto declared = columns_named(table, reading.categories, "data.categories");
    target_columns_ = targets;
    table.need_targets(targets, false);
    for (const size_t index : targets) targets_.emplace_back(table, index, has(declared, index));
    for (size_t index = 0; index < table.columns().size(); ++index) {
      if (!has(targets, index) && !has(dropped, index) && !has(image_columns_, index))
        features_.emplace_back(table, index, has(declared, index));
    }
  }

  Preprocessing learn(const Partition& partition) {
    int64_t rows = survey();
    leave_out_unusable();
    const bool classifies = target_is_classes();
    if (!classifies) {
      table_.need_targets(target_columns_, true);
      rows -= rows_with_dashes_;
    }
    std::vector<bool> numeric;
    numeric.reserve(features_.size());
    for (ColumnSurvey& feature : features_)
      numeric.push_back(feature.holds_times(reading_.day_first) || feature.holds_numbers());

    const std::vector<bool> trains = partition.training_rows(rows);
    size_t number = 0;
    table_.for_each_row([&](const Record& row) {
      if (classifies) targets_.front().learn_category(row);
      if (!trains.at(number++)) return;
      for (size_t index = 0; ColumnSurvey& feature : features_)
        numeric[index++] ? feature.learn_number(row) : feature.learn_category(row);
    });
    const int64_t training_rows = std::ranges::count(trains, true);
    for (size_t index = 0; const ColumnSurvey& feature : features_)
      add_feature(feature, numeric[index++], training_rows);
    add_inputs();
    add_target(classifies);
    return preprocessing_;
  }

 private:
  /// Gives the number of rows.
  int64_t survey() {
    int64_t rows = 0;
    table_.for_each_row([&](const Record& row) {
      ++rows;
      const auto is_missing = [&](size_t index) { return table_.is_missing(row.cells[index], true); };
      rows_with_dashes_ += std::ranges::any_of(target_columns_, is_missing) ? 1 : 0;
      for (ColumnSurvey& column : features_) column.look_at(row);
      for (ColumnSurvey& column : targets_) column.look_at(row);
      for (size_t index = 0; index < images_.size(); ++index) {
        const fs::path file = image_in(table_, row, image_columns_[index]);
        decoding_.manifest.dependencies.push_back(file);
        images_[index].add(file);
      }
    });
    return rows;
  }

  void leave_out_unusable() {
    features_.remove_if([&](const ColumnSurvey& column) {
      // The first column without a name is usually the row numbers that pandas and R write.
      if (column.name().empty() && !column.is_empty())
        decoding_.warn(fmt("{}: column {} has no name, and is left out.", table_.path(), column.index() + 1));
      if (!column.name().empty() && column.is_empty())
        decoding_.warn(fmt("{}: the column '{}' is empty, and is left out.", table_.path(), column.name()));
      return column.name().empty() || column.is_empty();
    });
  }

  bool target_is_classes() const {
    if (targets_.size() == 1 && reading_.task != "regression") {
      const ColumnSurvey& target = targets_.front();
      if (!target.holds_numbers() || (target.is_whole() && reading_.task == "classification")) return true;
    }
    for (const ColumnSurvey& target : targets_) {
      target.require_numbers(targets_.size() > 1 ? "Several targets must all be numbers."
                                                 : "Correct it or, if these are classes, use a cross-entropy loss.");
    }
    return false;
  }

  void add_feature(const ColumnSurvey& feature, bool is_numeric, int64_t training_rows) {
    if (is_numeric) {
      preprocessing_.columns.push_back(feature.as_numbers(reading_.scale != "none"));
      return;
    }
    const Column& column = preprocessing_.columns.emplace_back(feature.name(), feature.categories(decoding_));
    if (has_image_name(column.categories.back())) {
      decoding_.warn(
          fmt("{}: the column '{}' is taken as text. To read the images that it names, add it to data.images.",
              table_.path(), column.name));
    } else if (column.width() > 10 && 2 * column.width() > training_rows) {
      decoding_.warn(
          fmt("{}: the column '{}' has {} different values in {} training rows. If it is an id, add it to "
              "data.drop.",
              table_.path(), column.name, column.width(), training_rows));
    }
  }

  void add_inputs() {
    int64_t width = 0;
    for (const Column& column : preprocessing_.columns) width += column.width();
    if (width > 0) preprocessing_.inputs.push_back({"input", ENGINE_DTYPE_F32, {width}});
    for (size_t index = 0; index < images_.size(); ++index) {
      const std::string& name = reading_.images[index];
      if (name == "target" || name == "inputs" || std::ranges::count(preprocessing_.inputs, name, &Field::name) > 0)
        throw DataError("data.images", fmt("the name '{}' is taken. Rename that column.", name));
      preprocessing_.image_columns.push_back(name);
      preprocessing_.inputs.push_back(images_[index].field(name));
    }
    if (preprocessing_.inputs.empty()) throw UsageError(fmt("{} has no column left to be the input.", table_.path()));
  }

  void add_target(bool classifies) {
    if (targets_.empty()) return;
    for (const ColumnSurvey& target : targets_) preprocessing_.target_columns.push_back(target.name());
    preprocessing_.target = Field{"target", classifies ? ENGINE_DTYPE_I64 : ENGINE_DTYPE_F32,
                                  targets_.size() > 1 ? Shape{std::ssize(targets_)} : Shape{}};
    if (!classifies) return;
    preprocessing_.class_names = targets_.front().categories(decoding_);
    std::erase(preprocessing_.class_names, "");
    preprocessing_.classes = std::ssize(preprocessing_.class_names);
  }

  Table& table_;
  const ReadOptions& reading_;
  Decoding& decoding_;
  std::vector<size_t> image_columns_;
  std::vector<ImageSurvey> images_;
  std::list<ColumnSurvey> features_;
  std::list<ColumnSurvey> targets_;
  std::vector<size_t> target_columns_;
  int64_t rows_with_dashes_ = 0;  ///< whose target is missing only if the targets are amounts
  Preprocessing preprocessing_;
};

}  // namespace

Preprocessing learn_table(Table& table, const ReadOptions& reading, const Partition& partition, Decoding& decoding) {
  return Learner(table, reading, decoding).learn(partition);
}

fs::path image_in(const Table& table, const Record& row, size_t column) {
  const fs::path folder = fs::path(table.path()).parent_path();
  fs::path file = folder / row.cells[column];
  std::error_code error;
  // As a table written on Windows has it.
  if (!fs::exists(file, error)) file = folder / replace_all(row.cells[column], "\\", "/");
  if (fs::is_regular_file(file, error)) return file;
  throw UsageError(fmt("{} holds {}, and there is no file {}. Paths start at the table's folder.",
                       table.place(row.line, column), some_of({row.cells[column]}), file.string()));
}

}  // namespace engine
