#include "os/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "text/format.hpp"

namespace engine {
namespace {

constexpr std::string_view partial_suffix = ".partial";

fs::path beside(const fs::path& target) {
  // Not by the process's id: that is the same for two threads, and may be for two machines.
  thread_local std::random_device random;
  return target.parent_path() / fmt(".{}.{:08x}{}", target.filename().string(), random(), partial_suffix);
}

std::string read_rest(const Fd& file) {
  std::string bytes;
  while (read_some(file.get(), bytes)) {
  }
  return bytes;
}

void put_in_place(const fs::path& temporary, const fs::path& target) {
  if (::rename(temporary.c_str(), target.c_str()) != 0) throw_errno("cannot write " + target.string());
  sync_directory(target.parent_path());
}

}  // namespace

std::string read_file(const fs::path& path) {
  const Fd file = open_file(path, O_RDONLY);
  errno = 0;
  std::string bytes = read_rest(file);
  if (errno == EISDIR || errno == EIO) throw_errno("cannot read " + path.string());
  return bytes;
}

std::optional<std::string> try_read_file(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  return read_rest(file);
}

std::string last_lines(const fs::path& path, size_t count) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return "";
  constexpr off_t window = 4096;
  if (::lseek(file.get(), -window, SEEK_END) < 0) ::lseek(file.get(), 0, SEEK_SET);
  std::string tail;
  read_some(file.get(), tail);
  auto lines = split(trim(tail), '\n');
  if (lines.size() > count) lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(count));
  return join(lines, "\n");
}

std::string file_stamp(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "";
  return fmt("{}:{}:{}.{}:{}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
             status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

Fd nameless_file(const fs::path& directory) {
  std::string name = directory / "scratch-XXXXXX";
  Fd file(::mkostemp(name.data(), O_CLOEXEC | O_APPEND));
  if (!file) throw_errno("cannot write in " + directory.string());
  ::unlink(name.c_str());
  return file;
}

void make_directories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw std::system_error(error, "cannot make the folder " + path.string());
}

void sync_directory(const fs::path& path) {
  const Fd directory = open_file(path.empty() ? "." : path, O_RDONLY | O_DIRECTORY);
  // Some network file systems cannot sync a folder.
  if (::fsync(directory.get()) != 0 && errno != EINVAL) throw_errno("cannot sync " + path.string());
}

AtomicFile::AtomicFile(fs::path target, unsigned mode)
    : target_(std::move(target)),
      temporary_(beside(target_)),
      file_(::open(temporary_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, mode)) {
  if (!file_) throw_errno("cannot write " + target_.string());
}

AtomicFile::~AtomicFile() {
  if (file_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) const { write_all(file_.get(), bytes, target_.native()); }

void AtomicFile::commit() {
  if (::fdatasync(file_.get()) != 0) throw_errno("cannot write " + target_.string());
  put_in_place(temporary_, target_);
  file_ = Fd();
}

void write_atomically(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void link_atomically(const fs::path& source, const fs::path& target) {
  // Renaming one name of a file onto another does nothing, and would leave the temporary name behind.
  if (std::error_code error; fs::equivalent(source, target, error)) return;
  const fs::path temporary = beside(target);
  if (::link(source.c_str(), temporary.c_str()) == 0) {
    put_in_place(temporary, target);
  } else {
    write_atomically(target, MappedFile(source).bytes());
  }
}

void remove_partial_files(const fs::path& directory) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(directory, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') && name.ends_with(partial_suffix)) fs::remove(entry.path(), ignored);
  }
}

MappedFile::MappedFile(const fs::path& path) {
  const Fd file = open_file(path, O_RDONLY);
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw_errno("cannot read " + path.string());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const void* address = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) throw_errno("cannot map " + path.string());
  bytes_ = {static_cast<const char*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace engine
