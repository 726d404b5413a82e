#pragma once

#include <functional>
#include <memory>
#include <string>

#include "os/fd.hpp"

struct gzFile_s;

namespace engine {

/// Reads a file, and unzips it if it is gzipped. Throws a UsageError that names one that is cut short or damaged.
class Unzipper {
 public:
  explicit Unzipper(const fs::path& file);

  /// Fewer than `size` bytes only at the end.
  std::string read(size_t size);
  void read_rest(const std::function<void(std::string_view)>& sink);

 private:
  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
};

}  // namespace engine
