#pragma once

#include <string>

namespace engine {

/// A text file's bytes as plain UTF-8: without a byte-order mark, and converted if that mark says UTF-16.
std::string as_utf8(std::string bytes);

}  // namespace engine
