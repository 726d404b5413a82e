#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "os/fd.hpp"

namespace engine {

std::string read_file(const fs::path& path);
/// For files that may vanish, as those in /proc do.
std::optional<std::string> try_read_file(const fs::path& path);
/// Up to `count` lines from the end; "" if the file cannot be read.
std::string last_lines(const fs::path& path, size_t count);

/// Changes whenever the file does; "" if there is none.
std::string file_stamp(const fs::path& path);

/// An empty file in `directory` that vanishes when it is closed.
Fd nameless_file(const fs::path& directory);

void make_directories(const fs::path& path);
void sync_directory(const fs::path& path);

/// A file that is written beside its place, and appears there whole or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path target, unsigned mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  int fd() const { return file_.get(); }
  const fs::path& target() const { return target_; }
  void write(std::string_view bytes) const;
  /// Syncs and renames.
  void commit();

 private:
  fs::path target_;
  fs::path temporary_;
  Fd file_;
};

void write_atomically(const fs::path& path, std::string_view bytes);
/// Makes `target` another name for `source`, or a copy where there are no hard links.
void link_atomically(const fs::path& source, const fs::path& target);
/// Removes what killed writers of atomic files left in `directory`. Only for one that nobody else writes to.
void remove_partial_files(const fs::path& directory);

/// A whole file, mapped read-only and shared with every other process that maps it.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

}  // namespace engine
