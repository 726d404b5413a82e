#pragma once

#include <optional>

#include "data/arrays/raw_array.hpp"

namespace engine {

/// Plain or gzipped.
RawArray read_idx(const fs::path& file, const Decoding& decoding);

/// The file in `folder` called `name`, give or take letter case, .gz, and a dot for a dash.
std::optional<fs::path> find_idx(const fs::path& folder, std::string_view name);

}  // namespace engine
