#include "data/csv_layout.hpp"

#include <charconv>
#include <cmath>

#include "data/dataset.hpp"
#include "data/tables/csv.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

void add_numbered(const std::string& output, size_t width, std::vector<std::string>& names) {
  for (size_t index = 0; index < width; ++index) names.push_back(width == 1 ? output : fmt("{}_{}", output, index));
}

void add_header(std::vector<std::string> names, std::string& text) {
  std::ranges::transform(names, names.begin(), csv_cell);
  text += join(names, ",") + "\n";
}

void end_with_numbers(std::span<const float> values, std::string& text) {
  for (const float value : values) {
    std::array<char, 24> digits{};
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr) += ',';
  }
  text.back() = '\n';
}

class DatasetLayout {
 public:
  DatasetLayout(const Dataset& data, std::string output)
      : data_(data), preprocessing_(data.learnt().recipe), output_(std::move(output)) {
    if (const engine_array* keys = data_.array("predict", keys_array))
      keys_ = {static_cast<const char*>(keys->data), keys->bytes};
  }

  void header(size_t width, std::string& text) const {
    std::vector<std::string> names = data_.key_columns();
    const auto& targets = preprocessing_.target_columns;
    if (is_of_classes(width)) {
      names.push_back(targets.empty() ? "class" : targets.front());
      const char* kind = output_ == "logits" ? "logit" : "probability";
      for (size_t index = 0; index < width; ++index)
        names.push_back(fmt("{}_{}", kind, class_name(width == 1 ? 1 : index)));
    } else if (targets.size() == width && (output_ == "values" || output_ == "probabilities")) {
      names.insert(names.end(), targets.begin(), targets.end());
    } else {
      add_numbered(output_, width, names);
    }
    add_header(std::move(names), text);
  }

  void line(int64_t row, std::span<const float> values, std::string& text) {
    const size_t columns = data_.key_columns().size();
    for (size_t left = (row - std::exchange(next_row_, row + 1)) * columns; left > 0; --left) next_key();
    for (size_t left = columns; left > 0; --left) text += csv_cell(next_key()) + ",";
    if (is_of_classes(values.size())) {
      // A last layer may have more units than there are named classes.
      const auto named =
          values.first(preprocessing_.class_names.empty() ? values.size()
                                                          : std::min(values.size(), preprocessing_.class_names.size()));
      const size_t best = values.size() > 1 ? std::ranges::max_element(named) - named.begin()
                                            : static_cast<size_t>(values.front() > (output_ == "logits" ? 0 : 0.5));
      text += (std::isnan(values.front()) ? "" : csv_cell(class_name(best))) + ",";
    }
    end_with_numbers(values, text);
  }

 private:
  /// Several numbers that are not one for each class, as with several yes-or-no targets, name no class.
  bool is_of_classes(size_t width) const {
    if (output_ != "logits" && output_ != "probabilities") return false;
    return width == 1 || preprocessing_.classes > 0 || preprocessing_.target_columns.empty();
  }

  std::string class_name(size_t number) const {
    return number < preprocessing_.class_names.size() ? preprocessing_.class_names[number] : std::to_string(number);
  }

  std::string_view next_key() {
    const std::string_view key = keys_.substr(0, keys_.find('\0'));
    keys_.remove_prefix(key.size() + 1);
    return key;
  }

  const Dataset& data_;
  const Preprocessing& preprocessing_;
  std::string output_;
  std::string_view keys_;  ///< of the rows from next_row_ on
  int64_t next_row_ = 0;
};

}  // namespace

CsvLayout layout_for(const Dataset& data, const std::string& output) {
  const auto layout = std::make_shared<DatasetLayout>(data, output);
  return {std::bind_front(&DatasetLayout::header, layout), std::bind_front(&DatasetLayout::line, layout)};
}

CsvLayout plain_layout(const std::string& output) {
  return {[output](size_t width, std::string& text) {
            std::vector<std::string> names;
            add_numbered(output, width, names);
            add_header(std::move(names), text);
          },
          [](int64_t, std::span<const float> values, std::string& text) { end_with_numbers(values, text); }};
}

void add_csv_line(const char* const* cells, std::string& text) {
  for (size_t index = 0; cells != nullptr && cells[index] != nullptr; ++index)
    text += (index > 0 ? "," : "") + csv_cell(cells[index]);
  text += '\n';
}

}  // namespace engine
