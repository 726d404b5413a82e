#pragma once

#include <array>
#include <functional>
#include <string>

#include "os/fd.hpp"

namespace engine {

/// Tells the user of something that takes a while.
using Notify = std::function<void(const std::string&)>;

inline constexpr std::array<std::string_view, 4> idx_names{"train-images-idx3-ubyte", "train-labels-idx1-ubyte",
                                                           "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"};

/// The folder that holds a data set known by name: the cache, a system copy, or else a download into the cache.
fs::path locate_known_set(const std::string& name, const fs::path& cache, const Notify& notify);

}  // namespace engine
