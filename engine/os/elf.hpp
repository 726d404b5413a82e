#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace engine {

/// The colon-separated folders in which a shared library looks for its own libraries, as it names them. Nothing if
/// `image` is not a whole 64-bit shared library.
std::optional<std::string> library_search_path(std::string_view image);

}  // namespace engine
