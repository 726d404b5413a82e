#pragma once

#include "data/cache.hpp"

namespace engine {

/// A file of any size as UTF-8: unzipped, and converted from `encoding` if that names another.
/// Throws, with the line, if it is not text in that encoding.
MappedFile map_as_utf8(const fs::path& path, const std::string& encoding, const Decoding& decoding);

}  // namespace engine
