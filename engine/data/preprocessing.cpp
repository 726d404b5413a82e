#include "data/preprocessing.hpp"

#include <engine_sdk/abi.h>

#include "os/files.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {

namespace {

/// The readers rely on this much, and the file is one that people may edit.
bool is_consistent(const Preprocessing& preprocessing) {
  const auto is_sound = [](const Field& field) {
    return (field.dtype == ENGINE_DTYPE_U8 || field.dtype == ENGINE_DTYPE_F32 || field.dtype == ENGINE_DTYPE_I64) &&
           std::ranges::all_of(field.shape, [](int64_t extent) { return extent > 0; });
  };
  if (!std::ranges::all_of(preprocessing.inputs, is_sound) ||
      (preprocessing.target && !is_sound(*preprocessing.target)))
    return false;
  const bool has_one_class_a_row =
      preprocessing.target && preprocessing.target->shape.empty() && preprocessing.target->dtype != ENGINE_DTYPE_F32;
  if (preprocessing.classes < 0 || (preprocessing.classes > 0 && !has_one_class_a_row) ||
      (!preprocessing.class_names.empty() && std::ssize(preprocessing.class_names) != preprocessing.classes))
    return false;
  int64_t width = 0;
  for (const Column& column : preprocessing.columns) width += column.width();
  const size_t from_columns = preprocessing.image_columns.size() + (width > 0 ? 1 : 0);
  return from_columns == 0 || (preprocessing.inputs.size() == from_columns &&
                               (width == 0 || preprocessing.inputs.front().shape == Shape{width}));
}

}  // namespace

uint64_t Field::row_bytes() const {
  constexpr uint64_t largest_row = uint64_t{1} << 32U;
  uint64_t bytes = dtype == ENGINE_DTYPE_U8 ? 1 : dtype == ENGINE_DTYPE_I64 ? 8 : 4;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > largest_row)
      throw UsageError(
          fmt("a row of the shape {} is over 4 GiB, which is too large to be one example.", shape_text(shape)));
  }
  return bytes;
}

std::optional<StoredPreprocessing> read_preprocessing(const fs::path& folder) {
  const fs::path file = folder / folder::recipe;
  const auto text = try_read_file(file);
  if (!text) return std::nullopt;
  StoredPreprocessing kept;
  try {
    decode(parse_json(*text), kept);
  } catch (const std::exception& error) {
    throw UsageError(fmt("{} is damaged: {}", file.string(), error.what()));
  }
  if (kept.version != StoredPreprocessing().version || kept.recipe.inputs.empty())
    throw UsageError(fmt("{} was not written by this version of the engine.", file.string()));
  if (!is_consistent(kept.recipe))
    throw UsageError(fmt("{} is damaged: its shapes and columns do not agree.", file.string()));
  return kept;
}

void write_preprocessing(const fs::path& folder, const StoredPreprocessing& kept) {
  write_atomically(folder / folder::recipe, dump_json(encode(kept), JsonStyle::pretty) + "\n");
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += fmt("{}{}", text.empty() ? "" : "x", extent);
  return text.empty() ? "1" : text;
}

}  // namespace engine
