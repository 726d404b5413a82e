#include "data/images/image.hpp"

#include "os/files.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {

namespace {

Image within_limit(Image image) {
  constexpr int64_t most_pixels = 400'000'000;
  if (image.height * image.width <= most_pixels) return image;
  throw std::runtime_error(
      fmt("its header claims {}x{} pixels, and the limit is 400 million", image.height, image.width));
}

}  // namespace

void Image::allocate() {
  within_limit({height, width, channels});
  pixels = std::make_unique_for_overwrite<uint8_t[]>(static_cast<size_t>(height * width * channels * sample_bytes));
}

Image read_image(const fs::path& file, ImageDetail detail) {
  try {
    const MappedFile mapped(file);
    const std::string_view bytes = mapped.bytes();
    if (bytes.starts_with("\x89PNG")) return within_limit(read_png(bytes, detail));
    if (bytes.starts_with("\xFF\xD8")) return within_limit(read_jpeg(bytes, detail));
    throw std::runtime_error(bytes.empty() ? "it is empty" : "it is neither a PNG nor a JPEG");
  } catch (const std::runtime_error& error) {
    throw UsageError(fmt("the image {} cannot be read: {}. Replace or remove it.", file.string(), error.what()));
  }
}

bool has_image_name(const fs::path& file) {
  const std::string extension = lowercase(file.extension().string());
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg" || extension == ".jfif";
}

}  // namespace engine
