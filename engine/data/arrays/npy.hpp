#pragma once

#include "data/arrays/raw_array.hpp"

namespace engine {

/// `bytes`, which are part of `file`, as NumPy's .npy format.
RawArray read_npy(std::string origin, std::string_view bytes, std::shared_ptr<const MappedFile> file);

/// What goes before float32 data of that shape.
std::string npy_header(const Shape& shape);

}  // namespace engine
