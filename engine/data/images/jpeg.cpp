#include <array>
#include <cstdio>
#include <vector>

// It needs <cstdio> first.
#include <jpeglib.h>
// And this needs that.
#include <jerror.h>

#include "data/images/image.hpp"

namespace engine {
namespace {

struct JpegReader {
  JpegReader() {
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = fail;
    // libjpeg only warns of missing or damaged data, and fills in with grey.
    errors.emit_message = [](j_common_ptr from, int level) {
      const int code = from->err->msg_code;
      if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL)
        fail(from);
    };
    jpeg_create_decompress(&jpeg);
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  static void fail(j_common_ptr from) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    from->err->format_message(from, message.data());
    throw std::runtime_error(from->err->msg_code == JWRN_JPEG_EOF ? "it is cut short" : message.data());
  }

  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{};
};

/// Exif's orientation, from 1 (upright) to 8. A phone stores its sensor's rows, and says here how it was held.
uint64_t orientation_of(const jpeg_decompress_struct& jpeg) {
  for (const auto* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view bytes(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (!bytes.starts_with({"Exif\0\0", 6})) continue;
    const std::string_view tiff = bytes.substr(6);
    const auto number_at = [&](uint64_t offset, uint64_t size) {
      uint64_t number = 0;
      for (uint64_t byte = 0; byte < size && offset + size <= tiff.size(); ++byte)
        number = (number << 8U) | static_cast<uint8_t>(tiff[offset + (tiff[0] == 'M' ? byte : size - 1 - byte)]);
      return number;
    };
    const uint64_t directory = number_at(4, 4);
    for (uint64_t index = 0; index < number_at(directory, 2); ++index) {
      const uint64_t entry = directory + 2 + (12 * index);
      if (number_at(entry, 2) == 0x0112) return number_at(entry + 8, 2);
    }
  }
  return 1;
}

}  // namespace

Image read_jpeg(std::string_view bytes, ImageDetail detail) {
  JpegReader reader;
  jpeg_decompress_struct& jpeg = reader.jpeg;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  const uint64_t orientation = orientation_of(jpeg);
  const bool transposed = orientation >= 5 && orientation <= 8;
  const bool mirrored = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool upside_down = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t height = jpeg.image_height;
  const int64_t width = jpeg.image_width;
  Image image{transposed ? width : height, transposed ? height : width, jpeg.num_components == 1 ? 1 : 3};
  if (detail == ImageDetail::size_only) return image;

  image.allocate();
  jpeg_start_decompress(&jpeg);
  const int stored = jpeg.output_components;
  if (stored < image.channels) throw std::runtime_error("its colours are of an unknown kind");
  std::vector<uint8_t> line(static_cast<size_t>(width * stored));
  for (int64_t row = 0; row < height; ++row) {
    uint8_t* from = line.data();
    jpeg_read_scanlines(&jpeg, &from, 1);
    const int64_t y = upside_down ? height - 1 - row : row;
    for (int64_t column = 0; column < width; ++column, from += stored) {
      const int64_t x = mirrored ? width - 1 - column : column;
      uint8_t* to = transposed ? image.at(x, y) : image.at(y, x);
      // Four components are CMYK, which Adobe's programs store inverted.
      for (int64_t channel = 0; channel < image.channels; ++channel)
        to[channel] = stored == 4 ? static_cast<uint8_t>(from[channel] * from[3] / 255) : from[channel];
    }
  }
  jpeg_finish_decompress(&jpeg);
  return image;
}

}  // namespace engine
