#pragma once

#include <memory>
#include <span>

#include "os/fd.hpp"

namespace engine {

/// Bytes, row by row, with each pixel's channels together.
struct Image {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;  ///< 1 or 3
  bool is_deep = false;  ///< its file has 16 bits for each channel
  int64_t sample_bytes = 1;
  std::unique_ptr<uint8_t[]> pixels;

  /// The memory is not touched, so a header that lies about the size costs nothing.
  void allocate();
  uint8_t* at(int64_t row, int64_t column) const { return &pixels[((row * width) + column) * channels * sample_bytes]; }
};

enum class ImageDetail {
  size_only,
  pixels,
  deep_pixels  ///< of a deep file, two bytes for each sample, the high one first
};

/// A PNG or a JPEG, whatever its name says: upright, and without transparency. Throws a UsageError that names a bad
/// one.
Image read_image(const fs::path& file, ImageDetail detail);

bool has_image_name(const fs::path& file);

// png.cpp and jpeg.cpp. These throw what the library says.
Image read_png(std::string_view bytes, ImageDetail detail);
Image read_jpeg(std::string_view bytes, ImageDetail detail);

}  // namespace engine
