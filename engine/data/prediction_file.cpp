#include "data/prediction_file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cstring>

#include "data/arrays/npy.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

uint64_t crc_after(uint64_t crc, std::string_view bytes) {
  return bytes.empty() ? crc : ::crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

bool is_csv(const fs::path& predictions) { return lowercase(predictions.extension().string()) == ".csv"; }

PredictionFile::PredictionFile(fs::path path, int64_t rows, CsvLayout layout)
    : path_(std::move(path)), rows_(rows), layout_(std::move(layout)) {
  make_directories(path_.parent_path());
  file_ = open_file(path_, O_WRONLY | O_CREAT | O_APPEND);
  if (!try_lock(file_))
    throw std::runtime_error(fmt("another run is writing {}. Choose another --out.", path_.string()));
}

bool PredictionFile::resume_from(const ResumePoint& mark) {
  bool holds = false;
  {
    const MappedFile written(path_);
    holds = written.bytes().size() >= mark.bytes && crc_after(0, written.bytes().substr(0, mark.bytes)) == mark.crc;
  }
  mark_ = holds ? mark : ResumePoint{};
  if (::ftruncate(file_.get(), static_cast<off_t>(mark_.bytes)) != 0) throw_errno("cannot write " + path_.string());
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
    if (mark_.rows == 0) layout_.header(values.size(), text);
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(values.data(), &bytes[row * field.row_bytes()], field.row_bytes());
      layout_.lines(mark_.rows + row, values, text);
    }
  } else {
    // The header has the final shape from the start, so NumPy refuses a file that is unfinished.
    Shape whole = field.shape;
    whole.insert(whole.begin(), rows_);
    if (mark_.rows == 0) text = npy_header(whole);
    text += bytes;
  }
  write_all(file_.get(), text, path_.native());
  mark_ = {mark_.rows + rows, mark_.bytes + text.size(), crc_after(mark_.crc, text)};
}

const PredictionFile::ResumePoint& PredictionFile::sync() {
  if (::fdatasync(file_.get()) != 0) throw_errno("cannot write " + path_.string());
  return mark_;
}

}  // namespace engine
