#include "data/prediction_file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <charconv>
#include <cmath>
#include <cstring>

#include "data/arrays/npy.hpp"
#include "data/tables/csv.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

uint64_t crc_after(uint64_t crc, std::string_view bytes) {
  return bytes.empty() ? crc : ::crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

bool is_csv(const fs::path& predictions) { return lowercase(predictions.extension().string()) == ".csv"; }

PredictionFile::PredictionFile(fs::path path, const Dataset& data, std::string output)
    : path_(std::move(path)), data_(data), recipe_(data.learnt().recipe), output_(std::move(output)) {
  make_directories(path_.parent_path());
  file_ = open_file(path_, O_WRONLY | O_CREAT | O_APPEND);
  if (!try_lock(file_))
    throw std::runtime_error(fmt("another run is writing {}. Choose another --out.", path_.string()));
}

bool PredictionFile::go_on_from(const Mark& mark) {
  bool holds = false;
  {
    const MappedFile written(path_);
    holds = written.bytes().size() >= mark.bytes && crc_after(0, written.bytes().substr(0, mark.bytes)) == mark.crc;
  }
  mark_ = holds ? mark : Mark{};
  if (::ftruncate(file_.get(), static_cast<off_t>(mark_.bytes)) != 0) throw_errno("cannot write " + path_.string());
  if (const engine_array* keys = data_.array("predict", keys_array))
    keys_ = {static_cast<const char*>(keys->data), keys->bytes};
  for (size_t left = mark_.rows * data_.key_columns().size(); left > 0; --left) next_key();
  return holds;
}

void PredictionFile::append(const engine_array& predicted, int64_t rows) {
  if (predicted.dtype != ENGINE_DTYPE_F32 || predicted.rank == 0 || predicted.shape[0] != rows)
    throw std::runtime_error(fmt("a prediction for {} rows must be float32, with that many rows", rows));
  const Field field{"", predicted.dtype, {predicted.shape + 1, predicted.shape + predicted.rank}};
  if (field.row_bytes() == 0 || predicted.bytes != rows * field.row_bytes() ||
      field.shape != row_shape_.value_or(field.shape)) {
    throw std::runtime_error("every row of a prediction must have the same shape, and hold something");
  }
  row_shape_ = field.shape;
  const std::string_view bytes(static_cast<const char*>(predicted.data), predicted.bytes);
  std::string text;
  if (is_csv(path_)) {
    std::vector<float> values(field.row_bytes() / sizeof(float));
    if (mark_.rows == 0) text = csv_header(values.size());
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(values.data(), &bytes[row * field.row_bytes()], field.row_bytes());
      add_csv_row(values, text);
    }
  } else {
    // The header has the final shape from the start, so NumPy refuses a file that is unfinished.
    Shape whole = field.shape;
    whole.insert(whole.begin(), data_.rows("predict"));
    if (mark_.rows == 0) text = npy_header(whole);
    text += bytes;
  }
  write_all(file_.get(), text, path_.native());
  mark_ = {mark_.rows + rows, mark_.bytes + text.size(), crc_after(mark_.crc, text)};
}

const PredictionFile::Mark& PredictionFile::sync() {
  if (::fdatasync(file_.get()) != 0) throw_errno("cannot write " + path_.string());
  return mark_;
}

/// Several numbers that are not one for each class, as with several yes-or-no targets, name no class.
bool PredictionFile::is_of_classes(size_t width) const {
  if (output_ != "logits" && output_ != "probabilities") return false;
  return width == 1 || recipe_.classes > 0 || recipe_.target_columns.empty();
}

std::string PredictionFile::class_name(size_t number) const {
  return number < recipe_.class_names.size() ? recipe_.class_names[number] : std::to_string(number);
}

std::string PredictionFile::csv_header(size_t width) const {
  std::vector<std::string> names = data_.key_columns();
  const auto& targets = recipe_.target_columns;
  if (is_of_classes(width)) {
    names.push_back(targets.empty() ? "class" : targets.front());
    for (size_t index = 0; index < width; ++index)
      names.push_back(fmt("{}_{}", output_ == "logits" ? "logit" : "probability", class_name(width == 1 ? 1 : index)));
  } else if (targets.size() == width && (output_ == "values" || output_ == "probabilities")) {
    names.insert(names.end(), targets.begin(), targets.end());
  } else {
    for (size_t index = 0; index < width; ++index) names.push_back(width == 1 ? output_ : fmt("{}_{}", output_, index));
  }
  std::ranges::transform(names, names.begin(), csv_cell);
  return join(names, ",") + "\n";
}

void PredictionFile::add_csv_row(std::span<const float> values, std::string& text) {
  for (size_t left = data_.key_columns().size(); left > 0; --left) text += csv_cell(next_key()) + ",";
  if (is_of_classes(values.size())) {
    // A last layer may have more units than there are named classes.
    const auto named =
        values.first(recipe_.class_names.empty() ? values.size() : std::min(values.size(), recipe_.class_names.size()));
    const size_t best = values.size() > 1 ? std::ranges::max_element(named) - named.begin()
                                          : static_cast<size_t>(values.front() > (output_ == "logits" ? 0 : 0.5));
    text += (std::isnan(values.front()) ? "" : csv_cell(class_name(best))) + ",";
  }
  for (const float value : values) {
    std::array<char, 24> digits{};
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr) += ',';
  }
  text.back() = '\n';
}

std::string_view PredictionFile::next_key() {
  const std::string_view key = keys_.substr(0, keys_.find('\0'));
  keys_.remove_prefix(key.size() + 1);
  return key;
}

}  // namespace engine
