#include "data/recipe.hpp"

#include <engine_sdk/abi.h>

#include "os/files.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {

uint64_t Field::row_bytes() const {
  constexpr uint64_t largest_row = uint64_t{1} << 36U;
  uint64_t bytes = dtype == ENGINE_DTYPE_U8 ? 1 : dtype == ENGINE_DTYPE_F32 ? 4 : 8;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > largest_row)
      throw UsageError(fmt("a row of the shape {} is too large for any device.", shape_text(shape)));
  }
  return bytes;
}

std::optional<KeptRecipe> read_recipe(const fs::path& folder) {
  const fs::path file = folder / folder::recipe;
  const auto text = try_read_file(file);
  if (!text) return std::nullopt;
  KeptRecipe kept;
  try {
    decode(parse_json(*text), kept);
  } catch (const std::exception& error) {
    throw UsageError(fmt("{} is damaged: {}", file.string(), error.what()));
  }
  if (kept.version != KeptRecipe().version || kept.recipe.inputs.empty())
    throw UsageError(fmt("{} was not written by this version of the engine.", file.string()));
  return kept;
}

void write_recipe(const fs::path& folder, const KeptRecipe& kept) {
  write_atomically(folder / folder::recipe, dump_json(encode(kept), JsonStyle::pretty) + "\n");
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += fmt("{}{}", text.empty() ? "" : "x", extent);
  return text.empty() ? "1" : text;
}

}  // namespace engine
