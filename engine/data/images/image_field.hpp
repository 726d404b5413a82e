#pragma once

#include "data/preprocessing.hpp"
#include "data/settings.hpp"

namespace engine {

/// Works out the one shape that some image files are to be given.
class ImageSurvey {
 public:
  explicit ImageSurvey(const ReadOptions& reading) : reading_(reading) {}

  void add(const fs::path& file);
  Field field(const std::string& name) const;

 private:
  const ReadOptions& reading_;
  fs::path first_;
  Shape size_;
  bool has_colour_ = false;
  bool is_deep_ = false;
};

/// Throws unless images can be made into `field`. `source` is for the message.
void check_takes_images(const Field& field, const std::string& source);

/// An image file as a row of `field`: resized, in its number of channels, and with those first.
std::vector<uint8_t> image_row(const fs::path& file, const Field& field);

}  // namespace engine
