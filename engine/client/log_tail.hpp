#pragma once

#include <string>
#include <vector>

#include "os/fd.hpp"

namespace engine::client {

struct LogTail {
  std::vector<std::string> lines;
  bool is_whole = true;
};

/// The last quarter of a megabyte of a log, as a terminal would have left it: without colours, and with only the last
/// state of each progress bar. Other control characters are spelt out. A missing file has no lines.
LogTail read_log_tail(const fs::path& file);

}  // namespace engine::client
