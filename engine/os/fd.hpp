#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace engine {

namespace fs = std::filesystem;

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Throws "`what`: <errno's text>".
[[noreturn]] void throw_errno(const std::string& what);

/// Always close-on-exec.
Fd open_file(const fs::path& path, int flags, unsigned mode = 0666);

/// `name` is for the error.
void write_all(int fd, std::string_view bytes, std::string_view name);

/// Appends what one read gives to `buffer`. False at the end of the stream, or on an error.
bool read_some(int fd, std::string& buffer);

/// The reading end, then the writing end.
std::pair<Fd, Fd> make_pipe(int flags = 0);

/// Takes an exclusive lock that lasts as long as `file` is open. False if it is held elsewhere.
bool try_lock(const Fd& file);
void lock(const Fd& file);

/// A write lock on one byte, until this process ends or closes any descriptor of that file.
bool lock_byte(const Fd& file, int64_t offset);
/// The other process that has such a lock on that byte, or on any. 0 for one that cannot be seen from here.
std::optional<int> holder_of_lock(const Fd& file, std::optional<int64_t> offset);

}  // namespace engine
