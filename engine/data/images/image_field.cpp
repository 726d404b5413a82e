#include "data/images/image_field.hpp"

#include <engine_sdk/abi.h>

#include <cmath>
#include <cstring>

#include "data/images/image.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// The pixels along one axis that make a new one, and how much each counts.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;
};

/// Bilinear, and widened when shrinking so that every pixel counts, as Pillow and torchvision do it.
std::vector<Taps> taps_for(int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double reach = std::max(step, 1.0);
  std::vector<Taps> all(static_cast<size_t>(to));
  for (int64_t index = 0; index < to; ++index) {
    const double centre = (static_cast<double>(index) + 0.5) * step;
    Taps& taps = all[index];
    taps.first = std::max<int64_t>(std::lround(centre - reach), 0);
    float sum = 0;
    for (int64_t at = taps.first; at < std::min<int64_t>(std::lround(centre + reach), from); ++at) {
      const double distance = std::abs(static_cast<double>(at) + 0.5 - centre);
      sum += taps.weights.emplace_back(static_cast<float>(std::max(1 - (distance / reach), 0.0)));
    }
    for (float& weight : taps.weights) weight /= sum;
  }
  return all;
}

/// One sample of an image's, by its index.
uint32_t sample_of(const Image& image, int64_t index) {
  const uint8_t* bytes = &image.pixels[index * image.sample_bytes];
  return image.sample_bytes == 1 ? bytes[0] : (uint32_t{bytes[0]} << 8U) | bytes[1];
}

Image resized(const Image& image, int64_t height, int64_t width) {
  Image result{height, width, image.channels, image.is_deep, image.sample_bytes};
  result.allocate();
  const auto down = taps_for(image.height, height);
  const auto across = taps_for(image.width, width);
  std::vector<float> line(static_cast<size_t>(image.width * image.channels));
  for (int64_t row = 0; row < height; ++row) {
    std::ranges::fill(line, 0);
    int64_t from = down[row].first * std::ssize(line);
    for (const float weight : down[row].weights) {
      for (float& sum : line) sum += weight * static_cast<float>(sample_of(image, from++));
    }
    uint8_t* to = result.at(row, 0);
    for (const Taps& taps : across) {
      for (int64_t channel = 0; channel < image.channels; ++channel) {
        float sum = 0.5;
        for (int64_t tap = 0; tap < std::ssize(taps.weights); ++tap)
          sum += taps.weights[tap] * line[((taps.first + tap) * image.channels) + channel];
        const uint32_t sample = std::min(static_cast<uint32_t>(sum), 0xFFFFU);
        if (image.sample_bytes == 2) *to++ = static_cast<uint8_t>(sample >> 8U);
        *to++ = static_cast<uint8_t>(sample);
      }
    }
  }
  return result;
}

/// ITU-R 601, in Pillow's whole numbers.
uint32_t grey_of(const Image& image, int64_t first) {
  return ((sample_of(image, first) * 19595U) + (sample_of(image, first + 1) * 38470U) +
          (sample_of(image, first + 2) * 7471U) + 0x8000U) >>
         16U;
}

}  // namespace

void ImageSurvey::add(const fs::path& file) {
  const Image image = read_image(file, ImageDetail::size_only);
  is_deep_ = is_deep_ || image.is_deep;
  has_colour_ = has_colour_ || image.channels == 3;
  const Shape size{image.height, image.width};
  if (size_.empty()) std::tie(first_, size_) = std::tie(file, size);
  if (size == size_ || !reading_.image_size.empty()) return;
  throw UsageError(fmt("{} is {} pixels, and {} is {}. Set data.image_size = [height, width] to resize them all.",
                       first_.string(), shape_text(size_), file.string(), shape_text(size)));
}

Field ImageSurvey::field(const std::string& name) const {
  const Shape& size = reading_.image_size.empty() ? size_ : reading_.image_size;
  const bool colour = reading_.color_mode == "auto" ? has_colour_ : reading_.color_mode == "rgb";
  // The ABI has no unsigned type of 16 bits.
  return {name,
          is_deep_ ? ENGINE_DTYPE_I32 : ENGINE_DTYPE_U8,
          {colour ? 3 : 1, size.at(0), size.at(1)},
          reading_.scale == "none" ? 1 : 1.0 / (is_deep_ ? 65535 : 255)};
}

void check_takes_images(const Field& field, const std::string& source) {
  const bool is_of_samples = field.dtype == ENGINE_DTYPE_U8 || field.dtype == ENGINE_DTYPE_I32;
  if (is_of_samples && field.shape.size() == 3 && (field.shape[0] == 1 || field.shape[0] == 3)) return;
  throw UsageError(fmt("{} holds images, and the model learnt from rows of {} {}. Give it data of that kind.", source,
                       shape_text(field.shape), field.dtype == ENGINE_DTYPE_U8 ? "bytes" : "numbers"));
}

std::vector<uint8_t> image_row(const fs::path& file, const Field& field) {
  // First, so that a header which lies costs no memory.
  const bool is_deep = field.dtype == ENGINE_DTYPE_I32;
  Image image = read_image(file, is_deep ? ImageDetail::deep_pixels : ImageDetail::pixels);
  std::vector<uint8_t> row(field.row_bytes());
  if (image.height != field.shape[1] || image.width != field.shape[2])
    image = resized(image, field.shape[1], field.shape[2]);
  const int64_t area = image.height * image.width;
  for (int64_t channel = 0; channel < field.shape[0]; ++channel) {
    for (int64_t index = 0; index < area; ++index) {
      const int64_t first = index * image.channels;
      uint32_t sample = field.shape[0] < image.channels ? grey_of(image, first)
                                                        : sample_of(image, first + (channel % image.channels));
      const int64_t place = (channel * area) + index;
      if (is_deep) {
        sample *= image.is_deep ? 1 : 257;
        std::memcpy(&row[place * sizeof sample], &sample, sizeof sample);
      } else {
        row[place] = static_cast<uint8_t>(sample);
      }
    }
  }
  return row;
}

}  // namespace engine
