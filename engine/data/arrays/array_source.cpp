#include "data/arrays/array_source.hpp"

#include <engine_sdk/abi.h>

#include <cmath>
#include <set>

#include "data/arrays/array_set.hpp"
#include "data/error.hpp"
#include "data/names.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

constexpr double most_classes = 1e6;

bool is_one_column(const RawArray& array) {
  return array.shape.size() == 1 || (array.shape.size() == 2 && array.shape[1] == 1);
}

class ArraySource final : public Source {
 public:
  ArraySource(ArraySet set, const ReadOptions& reading) : set_(std::move(set)), reading_(reading) {}

  std::string stamp() const override { return set_.stamp; }
  bool has(Part part) const override { return !names_in(part).empty(); }

  Preprocessing learn(const Partition& /*partition*/, Decoding& decoding) override {
    const auto all = names_in(Part::train);
    for (const auto& name : reading_.drop) {
      if (!Names(all).find(name))
        throw DataError("data.drop", fmt("{} has no array '{}'.{}", set_.path, name, suggest(name, all)));
    }
    Preprocessing preprocessing;
    const auto inputs = input_names(Part::train);
    if (inputs.empty()) throw UsageError(fmt("{} has no array to be the input.", set_.path));
    for (const auto& name : inputs) {
      const RawArray& array = numbers(Part::train, name, decoding);
      if (inputs.size() > 1 && (name == "target" || name == "inputs"))
        throw UsageError(fmt("{} cannot be an input under that name. Add it to data.drop.", array.origin));
      preprocessing.inputs.push_back({inputs.size() == 1 ? "input" : name,
                                      array.is_bytes() ? ENGINE_DTYPE_U8 : ENGINE_DTYPE_F32, row_shape(array),
                                      array.is_bytes() && reading_.scale != "none" ? 1.0 / 255 : 1});
    }
    if (const auto target = target_name(Part::train)) {
      learn_target(*target, preprocessing, decoding);
    } else if (!reading_.target.empty()) {
      const std::string& wanted = reading_.target.front();
      throw DataError("data.target", fmt("{} has no array '{}'.{}", set_.path, wanted, suggest(wanted, all)));
    }
    return preprocessing;
  }

  void decode(Part part, const Preprocessing& preprocessing, bool to_predict, Decoding& decoding) override {
    if (!preprocessing.columns.empty()) {
      throw UsageError(
          fmt("{} holds arrays, and the model learnt from the columns of a table. Give it a table.", set_.path));
    }
    const auto offered = input_names(part);
    const RawArray* first = nullptr;
    const auto count_rows = [&](const RawArray& array) {
      if (first == nullptr) first = &array;
      if (array.rows() != first->rows())
        throw UsageError(
            fmt("{} has {} rows, but {} has {}.", first->origin, first->rows(), array.origin, array.rows()));
    };
    for (const Field& field : preprocessing.inputs) {
      const auto index = preprocessing.inputs.size() == 1 && offered.size() == 1 ? 0 : Names(offered).find(field.name);
      if (!index) {
        throw UsageError(fmt("{} holds {}, and the model takes {}. Name what is to be left out in data.drop.",
                             set_.path, some_of(offered),
                             preprocessing.inputs.size() == 1 ? "one array" : fmt("one called '{}'", field.name)));
      }
      const RawArray& array = numbers(part, offered[*index], decoding);
      count_rows(array);
      if (row_shape(array) != field.shape || (field.dtype == ENGINE_DTYPE_U8) != array.is_bytes()) {
        throw UsageError(fmt("the rows of {} are {} {}, and the training data's are {} {}. Save it in that form.",
                             array.origin, shape_text(row_shape(array)), array.is_bytes() ? "bytes (uint8)" : "numbers",
                             shape_text(field.shape), field.dtype == ENGINE_DTYPE_U8 ? "bytes (uint8)" : "numbers"));
      }
      array.copy_to(field, has_channels_last(array), decoding);
    }
    if (to_predict || !preprocessing.target) return;
    const auto target = target_name(part);
    if (!target) {
      throw UsageError(
          fmt("{} has no targets. Put x and y in one .npz file, or x.npy and y.npy in a folder.", set_.path));
    }
    const RawArray& array = read(part, *target, decoding);
    count_rows(array);
    write_target(array, *preprocessing.target, preprocessing, decoding);
  }

 private:
  std::vector<std::string> names_in(Part part) const {
    std::vector<std::string> names;
    for (const auto& entry : set_.entries) {
      if (entry.part == part) names.push_back(entry.name);
    }
    return names;
  }

  std::optional<std::string> target_name(Part part) const {
    if (reading_.target.size() > 1 && !set_.target)
      throw DataError("data.target", "only a table can have several. Stack them into one array.");
    std::vector<std::string> wanted{"y", "target", "targets", "label", "labels"};
    if (!reading_.target.empty() && !reading_.target.front().ends_with(".npy")) wanted = reading_.target;
    if (set_.target) wanted = {*set_.target};
    const auto names = names_in(part);
    for (const auto& name : wanted) {
      if (const auto index = Names(names).find(entry_name(name))) return names[*index];
    }
    return std::nullopt;
  }

  /// A person may well say y_train for y.
  static std::string entry_name(const std::string& name) {
    return name.ends_with("_train") ? name.substr(0, name.rfind('_')) : name;
  }

  std::vector<std::string> input_names(Part part) const {
    auto names = names_in(part);
    std::erase_if(names, [&, target = target_name(part), dropped = Names(reading_.drop)](const std::string& name) {
      return name == target || dropped.find(name).has_value();
    });
    return names;
  }

  const RawArray& read(Part part, const std::string& name, Decoding& decoding) {
    const auto is_it = [&](const ArraySet::Entry& entry) { return entry.part == part && entry.name == name; };
    if (std::ranges::count_if(set_.entries, is_it) > 1)
      throw UsageError(fmt("{} has two arrays that both stand for '{}'. Remove one.", set_.path, name));
    const ArraySet::Entry& entry = *std::ranges::find_if(set_.entries, is_it);
    if (!read_.contains(&entry)) read_[&entry] = entry.read(decoding);
    return read_.at(&entry);
  }

  const RawArray& numbers(Part part, const std::string& name, Decoding& decoding) {
    const RawArray& array = read(part, name, decoding);
    if (array.is_text())
      throw UsageError(
          fmt("{} holds text, which cannot be an input. Name it in data.target or data.drop.", array.origin));
    return array;
  }

  bool has_channels_last(const RawArray& array) const {
    if (array.shape.size() != 4 || reading_.channels == "first") return false;
    return reading_.channels == "last" || (array.shape[3] <= 4 && array.shape[1] > 4);
  }

  /// Images have their channels in PyTorch's place for them.
  Shape row_shape(const RawArray& array) const {
    Shape shape(array.shape.begin() + 1, array.shape.end());
    if (has_channels_last(array)) std::rotate(shape.begin(), shape.end() - 1, shape.end());
    if (shape.size() == 2) shape.insert(shape.begin(), 1);
    return shape.empty() ? Shape{1} : shape;
  }

  void learn_target(const std::string& name, Preprocessing& preprocessing, Decoding& decoding) {
    const RawArray& training = read(Part::train, name, decoding);
    if (!is_one_column(training)) {
      preprocessing.target = Field{"target", ENGINE_DTYPE_F32, row_shape(numbers(Part::train, name, decoding))};
      return;
    }
    std::set<std::string> labels;
    double most = 0;
    bool are_classes = training.kind != 'f' || reading_.task == "classification";
    for (const Part part : {Part::train, Part::validation, Part::test}) {
      const auto own = target_name(part);
      const RawArray& array = own ? read(part, *own, decoding) : training;
      for (int64_t row = 0; own && array.is_text() == training.is_text() && row < array.rows(); ++row) {
        if (array.is_text()) {
          labels.insert(array.text(row));
          continue;
        }
        const double value = array.number(row);
        most = std::max(most, value);
        are_classes = are_classes && value >= 0 && value < most_classes && value == std::floor(value);
      }
    }
    preprocessing.class_names = {labels.begin(), labels.end()};
    if (are_classes) preprocessing.classes = training.is_text() ? std::ssize(labels) : static_cast<int64_t>(most) + 1;
    const uint32_t whole = training.is_bytes() ? ENGINE_DTYPE_U8 : ENGINE_DTYPE_I64;
    preprocessing.target = Field{"target", are_classes ? whole : uint32_t{ENGINE_DTYPE_F32}};
  }

  void write_target(const RawArray& array, const Field& field, const Preprocessing& preprocessing,
                    Decoding& decoding) const {
    const bool fits = field.shape.empty() ? is_one_column(array) : row_shape(array) == field.shape;
    if (!fits || (array.is_text() && preprocessing.class_names.empty()))
      throw UsageError(fmt("the rows of {} differ in shape or type from the training data's targets.", array.origin));
    if (preprocessing.classes == 0) {
      array.copy_to(field, has_channels_last(array), decoding);
      return;
    }
    ArrayWriter& writer = decoding.add(field);
    const Names classes(preprocessing.class_names);
    for (int64_t row = 0; row < array.rows(); ++row) {
      double number = array.is_text() ? -1 : array.number(row);
      if (!preprocessing.class_names.empty()) {
        const auto index = classes.find(array.text(row));
        number = index ? static_cast<double>(*index) : -1;
      }
      if (number < 0 || number >= static_cast<double>(preprocessing.classes) || number != std::floor(number)) {
        throw UsageError(fmt("{} has the class '{}' in row {}, which is not among the {} of the training data.",
                             array.origin, array.text(row), row, preprocessing.classes));
      }
      writer.write_class(static_cast<int64_t>(number));
    }
  }

  ArraySet set_;
  const ReadOptions& reading_;
  std::map<const ArraySet::Entry*, RawArray> read_;
};

}  // namespace

std::unique_ptr<Source> open_arrays(const fs::path& path, const ReadOptions& reading, bool is_main) {
  auto set = list_arrays(path, reading, is_main);
  return set ? std::make_unique<ArraySource>(std::move(*set), reading) : nullptr;
}

}  // namespace engine
