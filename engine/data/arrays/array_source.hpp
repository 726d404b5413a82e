#pragma once

#include "data/source.hpp"

namespace engine {

/// IDX, .npy or .npz data. Null if `path` is none of those.
std::unique_ptr<Source> open_arrays(const fs::path& path, const ReadOptions& reading, bool is_main);

}  // namespace engine
