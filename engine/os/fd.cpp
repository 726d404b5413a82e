#include "os/fd.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace engine {
namespace {

[[noreturn]] void throw_unlockable(const Fd& file) {
  const int error = errno;
  std::error_code ignored;
  const std::string path = fs::read_symlink("/proc/self/fd/" + std::to_string(file.get()), ignored);
  throw std::runtime_error("cannot lock " + path + ": " + std::generic_category().message(error) +
                           ". Use a file system that has locks, as a local disk does, and Lustre mounted with flock.");
}

}  // namespace

Fd& Fd::operator=(Fd&& other) noexcept {
  const Fd old(std::exchange(fd_, other.release()));
  return *this;
}

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

void throw_errno(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

Fd open_file(const fs::path& path, int flags, unsigned mode) {
  Fd file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw_errno(((flags & O_ACCMODE) == O_RDONLY ? "cannot read " : "cannot write ") + path.string());
  return file;
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw_errno("cannot write " + std::string(name));
    bytes.remove_prefix(static_cast<size_t>(written));
  }
}

bool read_some(int fd, std::string& buffer) {
  std::array<char, 32768> chunk;
  for (;;) {
    const ssize_t count = ::read(fd, chunk.data(), chunk.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    buffer.append(chunk.data(), static_cast<size_t>(count));
    return true;
  }
}

std::pair<Fd, Fd> make_pipe(int flags) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), flags | O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool try_lock(const Fd& file) {
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) throw_unlockable(file);
  return false;
}

void lock(const Fd& file) {
  while (::flock(file.get(), LOCK_EX) != 0) {
    if (errno != EINTR) throw_unlockable(file);
  }
}

bool lock_byte(const Fd& file, int64_t offset) {
  const struct flock byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
  return ::fcntl(file.get(), F_SETLK, &byte) == 0;
}

std::optional<int> holder_of_lock(const Fd& file, std::optional<int64_t> offset) {
  // Only a write lock is in the way of this one, and only the file's owner can take that.
  struct flock bytes{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = offset.value_or(0), .l_len = offset ? 1 : 0};
  if (::fcntl(file.get(), F_GETLK, &bytes) != 0 || bytes.l_type == F_UNLCK) return std::nullopt;
  return std::max(bytes.l_pid, 0);
}

}  // namespace engine
