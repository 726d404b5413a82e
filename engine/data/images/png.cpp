#include <png.h>

#include <cstring>

#include "data/images/image.hpp"

namespace engine {
namespace {

/// libpng's simplified interface would apply gamma, and so give other bytes than Pillow and torchvision do.
struct PngReader {
  explicit PngReader(std::string_view bytes) : rest(bytes) {
    png_set_read_fn(png, this, [](png_structp from, png_bytep into, size_t size) {
      std::string_view& left = static_cast<PngReader*>(png_get_io_ptr(from))->rest;
      if (size > left.size()) png_error(from, "it is cut short");
      std::memcpy(into, left.data(), size);
      left.remove_prefix(size);
    });
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  static void fail(png_structp /*png*/, const char* message) { throw std::runtime_error(message); }
  /// A header that understates the size is only a warning to libpng. The rest are about colour profiles and text.
  static void warn(png_structp png, const char* message) {
    if (std::strstr(message, "Too much image data") != nullptr) fail(png, "it holds more pixels than its header says");
  }

  std::string_view rest;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, warn);
  png_infop info = png_create_info_struct(png);
};

}  // namespace

Image read_png(std::string_view bytes, ImageDetail detail) {
  PngReader reader(bytes);
  png_read_info(reader.png, reader.info);
  png_set_expand(reader.png);
  const bool is_deep = png_get_bit_depth(reader.png, reader.info) == 16;
  const bool stays_deep = is_deep && detail == ImageDetail::deep_pixels;
  if (!stays_deep) png_set_scale_16(reader.png);
  png_set_strip_alpha(reader.png);
  const int passes = png_set_interlace_handling(reader.png);
  png_read_update_info(reader.png, reader.info);
  Image image{png_get_image_height(reader.png, reader.info), png_get_image_width(reader.png, reader.info),
              png_get_channels(reader.png, reader.info), is_deep, stays_deep ? 2 : 1};
  if (detail == ImageDetail::size_only) return image;
  image.allocate();
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t row = 0; row < image.height; ++row) png_read_row(reader.png, image.at(row, 0), nullptr);
  }
  png_read_end(reader.png, nullptr);
  return image;
}

}  // namespace engine
