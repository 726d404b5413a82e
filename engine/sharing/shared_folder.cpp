#include "sharing/shared_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <thread>

#include "os/files.hpp"
#include "os/users.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine::sharing {
namespace {

constexpr const char* shares_name = "shares.toml";
constexpr std::string_view entry_suffix = ".json";
constexpr off_t largest_entry = 1 << 20;
constexpr size_t most_files = 2000;
constexpr int most_names_tried = 20;
constexpr int64_t supervisors_byte = 0;
// A supervisor renews its entry every second or two.
constexpr double seconds_of_validity = 6;
constexpr double seconds_until_swept = 3600;
constexpr Seconds longest_turn{0.05};
constexpr Seconds frozen_after{2};
constexpr Seconds longest_rest{5};
constexpr size_t most_claims = 2000;
constexpr Bytes largest_size = gibibytes(1U << 20U);

bool is_same_file(int descriptor, int folder, const char* name) {
  struct stat opened{};
  struct stat named{};
  return ::fstat(descriptor, &opened) == 0 && ::fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/// A second name would make someone's entry count twice, or have this one write into another file.
bool is_plain(const struct stat& status) { return S_ISREG(status.st_mode) && status.st_nlink == 1; }

std::optional<Entry> entry_in(const Fd& file) {
  std::string text(static_cast<size_t>(std::clamp<off_t>(::lseek(file.get(), 0, SEEK_END), 0, largest_entry)), ' ');
  Entry entry;
  try {
    if (::pread(file.get(), text.data(), text.size(), 0) > 0) decode(parse_json(text), entry);
  } catch (const std::exception&) {
    return std::nullopt;
  }
  return entry;
}

std::string join_lines(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text;
}

double past_or_now(double time) { return time > 0 && time <= unix_time() ? time : unix_time(); }

Claim within_reason(Claim claim) {
  for (Bytes* size : {&claim.on_card, &claim.on_host}) *size = std::min(*size, largest_size);
  claim.held_on_card = std::min(claim.held_on_card, claim.on_card);
  claim.held_on_host = std::min(claim.held_on_host, claim.on_host);
  std::ranges::sort(claim.cards);
  claim.cards.erase(std::ranges::unique(claim.cards).begin(), claim.cards.end());
  claim.since = past_or_now(claim.since);
  return claim;
}

Demand within_reason(Demand demand) {
  for (auto& [card, size] : demand.cards) size = std::min(size, largest_size);
  demand.on_host = std::min(demand.on_host, largest_size);
  demand.count = std::max<int64_t>(demand.count, 0);
  demand.since = past_or_now(demand.since);
  return demand;
}

}  // namespace

void SharedFolder::join(const fs::path& path, const fs::path& home) {
  if (path == path_) return;
  if (own_) end_turn({});
  *this = {};
  path_ = path;
  host_ = host_memory();
  home_key_ = sha256(home.string()).substr(0, 12);
}

bool SharedFolder::begin_turn() {
  if (!is_joined()) return true;
  problems_.clear();
  open_folder();
  if (!folder_) {
    peers_.clear();
    return true;
  }
  const bool is_ours = take_lock();
  open_own_file();
  read_entries();
  read_shares_file();
  return is_ours;
}

void SharedFolder::open_folder() {
  if (folder_ && is_same_file(folder_.get(), AT_FDCWD, path_.c_str())) return;
  own_ = {};
  const bool is_new = ::mkdir(path_.c_str(), 0700) == 0;
  folder_ = Fd(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  // As /tmp is: anybody may add a file, and not remove another's.
  if (folder_ && is_new) ::fchmod(folder_.get(), 01777);
  if (folder_) return;
  const std::string why = errno == ENOTDIR || errno == ELOOP ? "it is a link or a file" : std::strerror(errno);
  problems_.insert(
      fmt("The shared folder {} cannot be opened ({}), so other people's runs count only for what they have allocated. "
          "Have its owner remove it, or set shared_dir in config.toml.",
          path_.string(), why));
}

bool SharedFolder::take_lock() {
  const auto began = Clock::now();
  if (began - last_refused_ > longest_rest) refused_since_.reset();
  last_refused_ = began;
  const bool is_frozen = refused_since_ && began - *refused_since_ > frozen_after;
  while (::flock(folder_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (is_frozen) {
      problems_.insert(
          fmt("Another program keeps {} locked, so runs are placed without waiting for it.", path_.string()));
      return true;
    }
    if (Clock::now() - began > longest_turn) {
      refused_since_ = refused_since_.value_or(began);
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  refused_since_.reset();
  return true;
}

void SharedFolder::open_own_file() {
  if (own_ && is_same_file(own_.get(), folder_.get(), own_name_.c_str())) return;
  own_ = {};
  // A supervisor that follows a crash takes up the same file, which its workers have locked.
  for (int tries = 0; tries < most_names_tried && !own_; ++tries) {
    own_name_ = fmt("{}-{}-{}{}", ::getuid(), home_key_, tries, entry_suffix);
    const int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    Fd file(::openat(folder_.get(), own_name_.c_str(), flags | O_CREAT | O_EXCL, 0600));
    if (!file) file = Fd(::openat(folder_.get(), own_name_.c_str(), flags));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0 || !is_plain(status) || status.st_uid != ::getuid()) continue;
    if (!lock_byte(file, supervisors_byte) || ::fchmod(file.get(), 0644) != 0) continue;
    if (status.st_size > largest_entry && ::ftruncate(file.get(), 0) != 0) continue;
    written_.assign(static_cast<size_t>(status.st_size > largest_entry ? 0 : status.st_size), ' ');
    own_ = std::move(file);
  }
  if (!own_) {
    problems_.insert(
        fmt("No entry can be made in the shared folder {}, so other people see only what your runs have allocated. "
            "Have its owner run `chmod 1777` on it.",
            path_.string()));
  }
}

void SharedFolder::read_entries() {
  peers_.clear();
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(
      ::fdopendir(::openat(folder_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  size_t count = 0;
  while (const dirent* file = listing ? ::readdir(listing.get()) : nullptr) {
    if (++count > most_files) {
      problems_.insert(
          fmt("The shared folder {} has over {} files, and the rest are not read.", path_.string(), most_files));
      return;
    }
    // Closing its own file would give up its lock.
    const std::string name = file->d_name;
    if (name.ends_with(entry_suffix) && !(own_ && is_same_file(own_.get(), folder_.get(), name.c_str())))
      read_entry(name);
  }
}

void SharedFolder::read_entry(const std::string& name) {
  struct stat status{};
  if (::fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return;
  const auto pass_over = [&](const char* why) {
    problems_.insert(fmt("An entry of {} in {} {}, so its runs count only for what they have allocated.",
                         user_name(status.st_uid), path_.string(), why));
  };
  const Fd file(is_plain(status) ? ::openat(folder_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                                 : -1);
  if (!file || ::fstat(file.get(), &status) != 0 || !is_plain(status))
    return pass_over("is not a plain file that can be read");
  if (!holder_of_lock(file, std::nullopt)) {
    const bool is_old = unix_time() - static_cast<double>(status.st_mtime) > seconds_until_swept;
    if (is_old && status.st_uid == ::getuid()) ::unlinkat(folder_.get(), name.c_str(), 0);
    return;
  }
  if (status.st_size > largest_entry) return pass_over("is too large");
  // A supervisor that could not wait for the lock may be writing it just now.
  auto read = entry_in(file);
  if (!read) read = entry_in(file);
  if (!read) return pass_over("is damaged");
  Entry& entry = *read;
  if (entry.claims.size() > most_claims) return pass_over("is too large");

  // A frozen supervisor holds its lock too, and would not say that a run has ended.
  const bool is_current =
      std::abs(unix_time() - entry.renewed) < seconds_of_validity && holder_of_lock(file, supervisors_byte);
  Peer& peer = peers_.emplace_back(status.st_uid);
  if (entry.cgroup != host_.cgroup) peer.room_beyond_our_limit = Bytes(host_.beyond_limit);
  for (Claim& claim : entry.claims) {
    const auto worker = claim.ticket > supervisors_byte ? holder_of_lock(file, claim.ticket) : std::nullopt;
    if (worker > 0) peer.workers[claim.ticket] = worker.value_or(0);
    if (worker || is_current) peer.claims.push_back(within_reason(std::move(claim)));
  }
  if (is_current && entry.demand) peer.demand = within_reason(*entry.demand);
}

void SharedFolder::read_shares_file() {
  struct stat folder{};
  struct stat file{};
  const auto is_trusted = [](const struct stat& status) { return status.st_uid == 0 || status.st_uid == ::getuid(); };
  const fs::path path = path_ / shares_name;
  const bool exists = ::fstatat(folder_.get(), shares_name, &file, AT_SYMLINK_NOFOLLOW) == 0;
  const bool counts = exists && ::fstat(folder_.get(), &folder) == 0 && is_trusted(folder) && is_trusted(file) &&
                      S_ISREG(file.st_mode) && (file.st_mode & S_IWOTH) == 0;
  if (exists && !counts)
    problems_.insert(fmt("{} is passed over, since it and its folder are not both root's own.", path.string()));
  const std::string stamp = counts ? file_stamp(path) : "";
  if (std::exchange(shares_stamp_, stamp) != stamp) {
    shares_problem_.clear();
    try {
      shares_ = counts ? read_shares(path) : Shares{};
    } catch (const std::exception& error) {
      shares_problem_ = fmt("{} is not applied until this is mended: {}", shares_name, join_lines(error.what()));
    }
  }
  if (!shares_problem_.empty()) problems_.insert(shares_problem_);
}

void SharedFolder::end_turn(Entry own) {
  if (own_) {
    has_published_ = !own.claims.empty() || own.demand;
    own.renewed = std::floor(unix_time());
    own.cgroup = host_.cgroup;
    std::string text = dump_json(encode(own));
    // One write, and never a shorter file, so that no crash leaves half of an entry.
    text.resize(std::max(text.size(), written_.size()), ' ');
    if (text != written_ && std::cmp_not_equal(::pwrite(own_.get(), text.data(), text.size(), 0), text.size()))
      problems_.insert(fmt("Your entry in {} cannot be written: {}.", path_.string(), std::strerror(errno)));
    written_ = std::move(text);
  }
  if (folder_) ::flock(folder_.get(), LOCK_UN);
}

}  // namespace engine::sharing
