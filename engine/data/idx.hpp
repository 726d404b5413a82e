#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "os/fd.hpp"

namespace engine {

struct ArrayLayout {
  uint32_t dtype = 0;
  std::vector<int64_t> shape;
};

/// Decodes an IDX file, plain or gzipped, into little-endian elements. Throws a UsageError that names a bad file.
ArrayLayout decode_idx(const fs::path& file, const std::function<void(std::string_view)>& sink);

/// The whole of a file, unzipped if it is gzipped.
std::string read_unzipped(const fs::path& file);

/// The file in `folder` called `name`, give or take letter case, .gz, and a dot for a dash.
std::optional<fs::path> find_idx(const fs::path& folder, std::string_view name);

}  // namespace engine
