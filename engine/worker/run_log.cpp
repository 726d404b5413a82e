#include "worker/run_log.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

#include "os/files.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::run_log {
namespace {

using namespace std::chrono_literals;

constexpr off_t longest_file = off_t{32} << 20U;
constexpr off_t piece = off_t{64} << 10U;

std::atomic<int> first_error = 0;

off_t size_of(int fd) {
  struct stat status{};
  return ::fstat(fd, &status) == 0 ? status.st_size : 0;
}

/// In pieces, since the worker's memory is being measured.
void copy_range(int from, off_t start, off_t end, int to) {
  std::string chunk(piece, '\0');
  while (start < end) {
    const ssize_t count = ::pread(from, chunk.data(), std::min<size_t>(chunk.size(), end - start), start);
    if (count <= 0) return;
    write_all(to, {chunk.data(), static_cast<size_t>(count)}, "the log");
    start += count;
  }
}

class Rotation {
 public:
  explicit Rotation(fs::path path) : path_(std::move(path)) { start_file(path_); }

  /// True if the log is growing quickly.
  bool tend() {
    const std::scoped_lock lock(mutex_);
    const off_t size = size_of(file_.get());
    bool is_pouring = size - std::exchange(last_size_, size) > 65536;
    try {
      std::erase_if(old_files_, [&](const OldFile& old) {
        const bool is_abandoned = ::flock(old.file.get(), LOCK_EX | LOCK_NB) == 0;
        if (take_over_additions(old)) is_pouring = true;
        return is_abandoned;
      });
      if (size_of(file_.get()) > longest_file) rotate();
    } catch (const std::system_error& error) {
      if (size_of(file_.get()) <= longest_file || ::ftruncate(file_.get(), 0) != 0) return false;
      write_line(fmt("The log was emptied, since it had grown too long and {}.", error.what()));
    }
    return is_pouring;
  }

  /// For good.
  void stop() { mutex_.lock(); }

 private:
  /// A process that the plugin has started goes on writing to the file that it inherited.
  struct OldFile {
    Fd file;
    off_t size = 0;
  };

  void start_file(const fs::path& path) {
    const Fd output = open_file(path, O_WRONLY | O_CREAT | O_APPEND);
    file_ = open_file(path, O_RDWR);
    // Held for as long as any process has this as its output.
    ::flock(output.get(), LOCK_SH | LOCK_NB);
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(output.get(), STDERR_FILENO);
    last_size_ = 0;
  }

  static bool take_over_additions(const OldFile& old) {
    off_t done = old.size;
    // More may come while it copies. A flood that keeps ahead loses some of its middle.
    for (int round = 0; round < 4; ++round) {
      const off_t end = size_of(old.file.get());
      if (end <= done) break;
      copy_range(old.file.get(), std::max(std::exchange(done, end), end - longest_file), end, STDERR_FILENO);
    }
    if (done == old.size) return false;
    // Nothing slow comes between reading its tail and emptying it.
    std::string last(piece, '\0');
    const ssize_t count = ::pread(old.file.get(), last.data(), piece, std::max(done, size_of(old.file.get()) - piece));
    const bool is_emptied = ::ftruncate(old.file.get(), old.size) == 0;
    if (count > 0) write_all(STDERR_FILENO, {last.data(), static_cast<size_t>(count)}, "the log");
    return is_emptied;
  }

  void rotate() {
    const fs::path earlier = path_.parent_path() / folder::earlier_log;
    Fd old = open_file(path_, O_RDWR);
    if (::rename(path_.c_str(), earlier.c_str()) != 0) throw_errno("cannot write " + earlier.string());
    // A follower leaves the old file once it sees the new one, so that gets its name last.
    const fs::path next = path_.parent_path() / ".next.log";
    const Fd old_output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    start_file(next);
    // This waits for a write that is under way, whose line would otherwise be cut in two.
    ::lseek(old_output.get(), 0, SEEK_END);
    const off_t size = size_of(old.get());
    if (::rename(next.c_str(), path_.c_str()) != 0) throw_errno("cannot write " + path_.string());
    const int from = old_files_.emplace_back(std::move(old), size).file.get();
    if (size <= longest_file + (longest_file / 4)) return;
    AtomicFile shortened(earlier);
    copy_range(from, size - longest_file, size, shortened.fd());
    shortened.commit();
  }

  fs::path path_;
  Fd file_;
  off_t last_size_ = 0;
  std::vector<OldFile> old_files_;
  std::mutex mutex_;
};

// Never destroyed, since its thread never ends.
Rotation* rotation = nullptr;

}  // namespace

void open(const fs::path& path) {
  rotation = new Rotation(path);
  std::thread([] {
    for (bool is_pouring = false;; is_pouring = rotation->tend()) std::this_thread::sleep_for(is_pouring ? 5ms : 100ms);
  }).detach();
}

void write_line(const std::string& line) {
  std::fflush(stdout);
  try {
    write_all(STDERR_FILENO, fmt("[engine] {}\n", line), "the log");
  } catch (const std::system_error& error) {
    int none = 0;
    first_error.compare_exchange_strong(none, error.code().value());
  }
}

std::string take_problem() {
  constexpr int taken = -1;
  return first_error > 0 ? std::generic_category().message(first_error.exchange(taken)) : "";
}

void close() {
  if (rotation == nullptr) return;
  rotation->tend();
  rotation->stop();
}

}  // namespace engine::run_log
