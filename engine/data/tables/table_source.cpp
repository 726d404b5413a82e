#include "data/tables/table_source.hpp"

#include <cmath>
#include <numbers>

#include "data/images/image_field.hpp"
#include "data/tables/dates.hpp"
#include "data/tables/table_preprocessing.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using RowWriter = std::function<void(const Record&)>;

float number_in(const Table& table, const Record& row, size_t index, const Column& column) {
  const std::string& cell = row.cells[index];
  const auto value = table.is_missing(cell, true) ? column.fill : table.number(cell);
  if (!value) {
    throw UsageError(fmt("{} holds {}, which is not a plain number. Correct it, or add it to data.missing.",
                         table.place(row.line, index), some_of({cell})));
  }
  const auto scaled = static_cast<float>((*value - column.offset) / column.divisor);
  if (!std::isfinite(scaled))
    throw UsageError(fmt("{} holds {}, which is too large.", table.place(row.line, index), cell));
  return scaled;
}

void add_time(const Table& table, const Record& row, size_t index, const Column& column, std::vector<float>& values) {
  const std::string& cell = row.cells[index];
  if (table.is_missing(cell, true)) {
    values.resize(values.size() + static_cast<size_t>(column.width()));
    return;
  }
  const auto seconds = parse_moment(cell).seconds(column.day_first);
  if (!seconds) {
    throw UsageError(
        fmt("{} holds {}, which is not a date or a time as the training data wrote them, with the {} first. "
            "Write it as in 2024-01-31 18:30.",
            table.place(row.line, index), some_of({cell}), column.day_first ? "day" : "month"));
  }
  values.push_back(static_cast<float>((*seconds - column.offset) / column.divisor));
  for (const double period : column.periods) {
    const double angle = 2 * std::numbers::pi * std::fmod(*seconds, period) / period;
    values.insert(values.end(), {static_cast<float>(std::sin(angle)), static_cast<float>(std::cos(angle))});
  }
}

/// Turns rows into the input called "input".
class Features {
 public:
  Features(const Table& table, const std::vector<Column>& columns) : table_(table) {
    for (const Column& column : columns)
      parts_.push_back({column, table.column(column.name), Names(column.categories)});
  }

  const std::vector<float>& of(const Record& row) {
    values_.clear();
    for (Feature& part : parts_) {
      if (part.column.is_time) {
        add_time(table_, row, part.index, part.column, values_);
        continue;
      }
      if (part.column.categories.empty()) {
        values_.push_back(number_in(table_, row, part.index, part.column));
        continue;
      }
      const std::string& cell = row.cells[part.index];
      const bool is_missing = table_.is_missing(cell, false);
      const size_t start = values_.size();
      values_.resize(start + part.column.categories.size());
      if (const auto category = part.categories.find(is_missing ? "" : cell)) {
        values_[start + *category] = 1;
      } else if (!is_missing && part.unseen++ == 0) {
        part.first_unseen = fmt("{} holds {}", table_.place(row.line, part.index), some_of({cell}));
      }
    }
    return values_;
  }

  void warn_of_unseen(Decoding& decoding) const {
    for (const Feature& part : parts_) {
      if (part.unseen == 0) continue;
      decoding.warn(fmt("{}, which no training row has. Such a value ({}) counts as none of the categories.",
                        part.first_unseen, count_of(part.unseen, "row")));
    }
  }

 private:
  struct Feature {
    const Column& column;
    size_t index = 0;
    Names categories;
    size_t unseen = 0;
    std::string first_unseen;
  };

  const Table& table_;
  std::vector<Feature> parts_;
  std::vector<float> values_;
};

RowWriter image_writer(const Table& table, const std::string& column, const Field& field, Decoding& decoding) {
  check_takes_images(field, table.path());
  return [&, index = table.column(column), &writer = decoding.add(field)](const Record& row) {
    const fs::path file = image_in(table, row, index);
    decoding.manifest.dependencies.push_back(file);
    writer.write(image_row(file, field));
  };
}

RowWriter target_writer(Table& table, const Preprocessing& preprocessing, ArrayWriter& writer) {
  std::vector<size_t> indices(preprocessing.target_columns.size());
  std::ranges::transform(preprocessing.target_columns, indices.begin(),
                         [&](const auto& name) { return table.column(name); });
  table.need_targets(indices, preprocessing.classes == 0);
  return [&, indices, classes = Names(preprocessing.class_names)](const Record& row) {
    for (const size_t index : indices) {
      const std::string& cell = row.cells[index];
      if (preprocessing.classes == 0) {
        writer.write(std::vector{number_in(table, row, index, {})});
      } else if (const auto number = classes.find(cell)) {
        writer.write_class(static_cast<int64_t>(*number));
      } else {
        throw UsageError(fmt("{} holds {}, and the classes of the training data are {}. Correct or remove the row.",
                             table.place(row.line, index), some_of({cell}), some_of(preprocessing.class_names)));
      }
    }
  };
}

class TableSource final : public Source {
 public:
  TableSource(fs::path path, const ReadOptions& reading) : path_(std::move(path)), reading_(reading) {}

  std::string stamp() const override { return file_stamp(path_); }
  bool learns_from_rows() const override { return true; }

  Preprocessing learn(const Partition& partition, Decoding& decoding) override {
    std::vector<std::string> expected = reading_.target;
    expected.insert(expected.end(), reading_.drop.begin(), reading_.drop.end());
    expected.insert(expected.end(), reading_.images.begin(), reading_.images.end());
    Table table(path_, reading_, expected, decoding);
    return learn_table(table, reading_, partition, decoding);
  }

  void decode(Part /*part*/, const Preprocessing& preprocessing, bool to_predict, Decoding& decoding) override {
    std::vector<std::string> expected = preprocessing.image_columns;
    for (const Column& column : preprocessing.columns) expected.push_back(column.name);
    if (expected.empty())
      throw UsageError(
          fmt("{} is a table, and the model did not learn from one. Give it data of its kind.", path_.string()));
    expected.insert(expected.end(), preprocessing.target_columns.begin(), preprocessing.target_columns.end());
    Table table(path_, reading_, expected, decoding);
    decoding.manifest.warnings = table.remarks;

    Features features(table, preprocessing.columns);
    std::vector<RowWriter> writers;
    auto field = preprocessing.inputs.begin();
    if (!preprocessing.columns.empty())
      writers.emplace_back(
          [&, &writer = decoding.add(*field++)](const Record& row) { writer.write(features.of(row)); });
    for (const auto& column : preprocessing.image_columns)
      writers.push_back(image_writer(table, column, *field++, decoding));
    if (to_predict) {
      writers.push_back(key_writer(table, preprocessing, decoding));
    } else if (preprocessing.target) {
      writers.push_back(target_writer(table, preprocessing, decoding.add(*preprocessing.target)));
    }
    const std::string left_out = table.for_each_row([&](const Record& row) {
      for (const RowWriter& write : writers) write(row);
    });
    if (!left_out.empty()) decoding.warn(left_out);
    features.warn_of_unseen(decoding);
  }

 private:
  /// Dropped columns, such as an id, and the paths of images tell which row a prediction is for.
  RowWriter key_writer(const Table& table, const Preprocessing& preprocessing, Decoding& decoding) const {
    std::vector<size_t> indices;
    std::vector<std::string> names;
    for (const auto* wanted : {&reading_.drop, &preprocessing.image_columns}) {
      for (const auto& name : *wanted) {
        const auto index = table.find(name);
        if (!index) continue;
        indices.push_back(*index);
        names.push_back(name);
      }
    }
    return [indices, &writer = decoding.add_keys(names)](const Record& row) {
      for (const size_t index : indices) writer.write(row.cells[index] + '\0');
    };
  }

  fs::path path_;
  const ReadOptions& reading_;
};

}  // namespace

std::unique_ptr<Source> open_table(const fs::path& path, const ReadOptions& reading) {
  return std::make_unique<TableSource>(path, reading);
}

}  // namespace engine
