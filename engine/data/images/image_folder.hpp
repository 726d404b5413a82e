#pragma once

#include "data/source.hpp"

namespace engine {

/// A folder with a folder of images for each class; or, without targets, a folder of images or just one.
std::unique_ptr<Source> open_images(const fs::path& path, const ReadOptions& reading);

/// In it, or in a folder directly inside it.
bool holds_images(const fs::path& folder);

}  // namespace engine
