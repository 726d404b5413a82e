#include "project/clean_up.hpp"

#include <unistd.h>

#include <random>
#include <unordered_map>
#include <unordered_set>

#include "os/fd.hpp"
#include "project/listing.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine::project {
namespace {

class Cleaner {
 public:
  Cleaner(const Mirror& mirror, const FrozenCode& code, std::string directory)
      : mirror_(mirror),
        code_(code),
        directory_(std::move(directory)),
        completed_at_(mirror.take_completion_time()),
        deleted_(mirror.deleted()) {
    for (const Copy& copy : mirror.copies()) {
      copies_[copy.path] = copy;
      ++copies_in_[parent_of(copy.path)];
    }
  }

  Leftovers finish() && {
    clean("/");
    mirror_.note_cleared(deleted_);
    return std::move(left_);
  }

 private:
  bool is_untouched(const std::string& path, const struct stat& status) const {
    const auto found = copies_.find(path);
    // `cp -p` and `mv` keep a modification time.
    if (found == copies_.end() || (completed_at_ && changed_at(status) > *completed_at_)) return false;
    const Copy& copy = found->second;
    if (S_ISLNK(copy.mode)) return S_ISLNK(status.st_mode) && status.st_size == copy.size;
    return status.st_mode == copy.mode && status.st_size == copy.size && status.st_mtime == copy.modified_at;
  }

  /// True if it was a link that the engine had made.
  bool remove_link(const std::string& path, const struct stat& status) {
    const std::string target = target_of(mirror_.of(path));
    if (target == Mirror::private_target(path)) {
      (status.st_atime != 0 ? left_.used_links : left_.other_links).push_back(path);
    } else if (target != Mirror::shared_target(path) && target != hook_of(code_)) {
      return false;
    }
    ::unlink(mirror_.of(path).c_str());
    return true;
  }

  void note_deleted(const std::string& folder, const std::unordered_set<std::string>& present) {
    for (const std::string& path : present) deleted_.erase(path);
    if (!completed_at_ || !is_within(folder, code_.base)) return;
    list_folder(folder, [&](std::string_view name, EntryType) {
      const std::string path = child_of(folder, name);
      if (name == "__pycache__" || present.contains(path)) return true;
      const auto status = status_of(path);
      if (copies_.contains(path) || (status && changed_at(*status) < code_.frozen_at)) deleted_.insert(path);
      return true;
    });
  }

  /// True if it has all its copies untouched, and nothing else. They are then left there.
  bool clean(const std::string& folder) {
    std::unordered_set<std::string> present;
    list_folder(mirror_.of(folder), [&](std::string_view name, EntryType) {
      if (const std::string path = child_of(folder, name); path != mirror_notes) present.insert(path);
      return true;
    });
    note_deleted(folder, present);
    bool stays = is_within(directory_, folder) || !copies_.contains(folder);
    std::vector<std::string> untouched;
    std::vector<std::string> untouched_folders;
    for (const std::string& path : present) {
      const auto status = status_of(mirror_.of(path));
      if (!status || (S_ISLNK(status->st_mode) && remove_link(path, *status))) continue;
      if (S_ISDIR(status->st_mode)) {
        if (name_of(path) == "__pycache__" || clean(path)) {
          untouched_folders.push_back(path);
        } else if (!is_folder(target_status_of(path)) || is_within(directory_, path) ||
                   ::rmdir(mirror_.of(path).c_str()) != 0) {
          stays = true;
        }
      } else if (is_untouched(path, *status)) {
        untouched.push_back(path);
      } else if (status->st_mode == S_IFREG && copies_.contains(path)) {
        ::unlink(mirror_.of(path).c_str());
      } else {
        left_.written[path] = status->st_size;
        stays = true;
      }
    }
    const size_t found = untouched.size() + std::ranges::count_if(untouched_folders, [&](const auto& path) {
                           return copies_.contains(path);
                         });
    if (!stays && found == copies_in_[folder]) return true;
    for (const std::string& path : untouched) ::unlink(mirror_.of(path).c_str());
    for (const std::string& path : untouched_folders) discard(path);
    return false;
  }

  /// Moving a folder is far quicker than deleting it and copying it again, and it keeps its compiled modules.
  void discard(const std::string& folder) const {
    const std::string spare =
        fmt("{}/{}-{:08x}", spare_copies_of(code_.archive), spare_name_of(folder), std::random_device()());
    std::error_code ignored;
    if (!completed_at_ || !copies_.contains(folder) || ::rename(mirror_.of(folder).c_str(), spare.c_str()) != 0)
      fs::remove_all(mirror_.of(folder), ignored);
  }

  const Mirror& mirror_;
  const FrozenCode& code_;
  std::string directory_;
  std::optional<double> completed_at_;
  std::set<std::string> deleted_;
  std::unordered_map<std::string, Copy> copies_;
  std::unordered_map<std::string, size_t> copies_in_;
  Leftovers left_;
};

}  // namespace

Leftovers clean_up(const Mirror& mirror, const FrozenCode& code, const std::string& directory, unsigned umask) {
  if (!mirror.is_in_use()) return {};
  Leftovers left = Cleaner(mirror, code, directory).finish();
  ::chmod(mirror.root().c_str(), 0777U & ~umask);
  return left;
}

std::string spare_name_of(const std::string& folder) { return sha256(folder).substr(0, 16); }

}  // namespace engine::project
