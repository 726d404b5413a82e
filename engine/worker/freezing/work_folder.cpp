#include "worker/freezing/work_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <unordered_set>

#include "os/files.hpp"
#include "project/archive.hpp"
#include "project/clean_up.hpp"
#include "project/file_kinds.hpp"
#include "project/listing.hpp"

namespace engine::project {
namespace {

// A folder further up than the project's parent gets no links if it has more entries, as /home may.
constexpr size_t crowded = 1000;

class Builder {
 public:
  Builder(const Mirror& mirror, const FrozenCode& code)
      : mirror_(mirror), code_(code), archive_(code.archive, code.base), deleted_(mirror.deleted()) {}

  void build(const std::string& directory, const std::vector<std::string>& shared) {
    // The project may be private, whatever the modes of the files in it.
    make_directories(mirror_.root());
    fs::permissions(mirror_.root(), fs::perms::owner_all);
    mirror_.note_copies(archive_.copies());
    for (const std::string& path : shared) share(path);
    // Only now, so that none is taken for a folder that has a shared path in it.
    if (deleted_.empty()) find_spares();
    for (size_t index = 0; index < archive_.copies().size(); ++index) copy(index);
    make_folder(directory);
    for (const std::string& path : deleted_) {
      if (!is_left_out(parent_of(path))) make_folder(parent_of(path));
    }
    for (const std::string& folder : std::set(folders_)) link_the_rest(folder);
    if (code_.sets_python_path) plant_hook(directory);
    mirror_.note_complete();
  }

 private:
  bool is_left_out(std::string path) const {
    if (deleted_.empty() && shared_.empty()) return false;
    for (; path != "/"; path = parent_of(path)) {
      if (deleted_.contains(path) || shared_.contains(path)) return true;
    }
    return false;
  }

  /// Wherever a launcher's `PYTHONPATH=.` or the like may point, since that drops the engine's own folder.
  void plant_hook(std::string folder) const {
    for (; is_within(folder, code_.base) && folder != "/"; folder = parent_of(folder)) {
      for (const std::string& place : {folder, child_of(folder, "src")}) {
        if (folders_.contains(place)) link(child_of(place, "sitecustomize.py"), hook_of(code_));
      }
    }
  }

  void find_spares() {
    list_folder(spare_copies_of(code_.archive), [&](std::string_view name, EntryType) {
      spares_.emplace(name.substr(0, name.find('-')), child_of(spare_copies_of(code_.archive), name));
      return true;
    });
  }

  /// Another run may be taking the same one.
  bool take_spare(const std::string& folder) const {
    if (spares_.empty()) return false;
    const auto [first, end] = spares_.equal_range(spare_name_of(folder));
    return std::any_of(
        first, end, [&](const auto& spare) { return ::rename(spare.second.c_str(), mirror_.of(folder).c_str()) == 0; });
  }

  void make_folder(const std::string& path) {
    if (!folders_.insert(path).second || path == "/") return;
    make_folder(parent_of(path));
    if ((taken_whole_.contains(parent_of(path)) && copied_.contains(path)) || take_spare(path)) {
      taken_whole_.insert(path);
    } else if (::mkdir(mirror_.of(path).c_str(), 0777) != 0 && errno != EEXIST) {
      throw_errno("cannot make the folder " + mirror_.of(path));
    }
  }

  void share(const std::string& path) {
    if (is_left_out(path)) return;
    // A link that leads nowhere can be written to as a file, but not made as a folder.
    make_directories(name_of(path).find('.', 1) == std::string_view::npos && !status_of(path) ? path : parent_of(path));
    make_folder(parent_of(path));
    link(path, Mirror::shared_target(path));
    shared_.insert(path);
  }

  void copy(size_t index) {
    const Copy& copy = archive_.copies()[index];
    copied_.insert(copy.path);
    if (is_left_out(copy.path) || (!S_ISDIR(copy.mode) && taken_whole_.contains(parent_of(copy.path)))) return;
    make_folder(S_ISDIR(copy.mode) ? copy.path : parent_of(copy.path));
    const std::string place = mirror_.of(copy.path);
    if (S_ISDIR(copy.mode) || status_of(place)) return;
    if (S_ISLNK(copy.mode)) {
      link(copy.path, archive_.content(index));
      return;
    }
    const std::string content = archive_.content(index);
    // It gets its mode last, so that one which a kill has cut short is known by having none.
    const Fd file = open_file(place, O_WRONLY | O_CREAT | O_EXCL, 0);
    write_all(file.get(), content, place);
    const std::array<timespec, 2> times{{{copy.modified_at, 0}, {copy.modified_at, 0}}};
    ::futimens(file.get(), times.data());
    ::fchmod(file.get(), copy.mode & 0777U);
  }

  /// False if the run has something of its own there.
  bool link(const std::string& path, const std::string& target) const {
    const std::string place = mirror_.of(path);
    if (::symlink(target.c_str(), place.c_str()) != 0) {
      if (errno == EEXIST) return false;
      throw_errno("cannot make the link " + place);
    }
    // Following a link sets its access time, which is how changed_inputs knows which were used.
    const std::array<timespec, 2> times{{{0, 0}, {0, UTIME_OMIT}}};
    ::utimensat(AT_FDCWD, place.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
    return true;
  }

  /// Code that has been added since is no part of what was submitted.
  bool is_new_code(const std::string& path, EntryType type) const {
    const FileKind kind = kind_of(name_of(path));
    if (type != EntryType::file || (kind != FileKind::source && kind != FileKind::settings)) return false;
    const auto status = status_of(path);
    return status && changed_at(*status) > code_.frozen_at && copied_.contains(parent_of(path)) &&
           status->st_size <= largest_source;
  }

  void link_the_rest(const std::string& folder) {
    const bool is_far_above = is_within(parent_of(parent_of(code_.base)), folder) && folder != parent_of(code_.base);
    std::vector<std::pair<std::string, EntryType>> entries;
    const bool is_listed = list_folder(folder, [&](std::string_view name, EntryType type) {
      std::string path = child_of(folder, name);
      if (name != "__pycache__" && !copied_.contains(path) && !folders_.contains(path) && !deleted_.contains(path))
        entries.emplace_back(std::move(path), type);
      return !is_far_above || entries.size() <= crowded;
    });
    if (!is_listed) return;
    for (const auto& [path, type] : entries) {
      if (is_new_code(path, type)) continue;
      // Looking into the folders around the project could mount them.
      const bool is_shared = is_within(path, code_.base) && is_always_shared(path);
      if (link(path, is_shared ? Mirror::shared_target(path) : Mirror::private_target(path))) continue;
      if (is_folder(status_of(mirror_.of(path)))) link_the_rest(path);
    }
  }

  const Mirror& mirror_;
  const FrozenCode& code_;
  Archive archive_;
  std::set<std::string> deleted_;
  std::set<std::string> shared_;
  std::set<std::string> folders_;
  std::unordered_set<std::string> copied_;
  std::unordered_set<std::string> taken_whole_;  ///< folders that are, or are in, spares
  std::multimap<std::string, std::string> spares_;
};

}  // namespace

void set_up(const Mirror& mirror, const FrozenCode& code, const std::string& directory,
            const std::vector<std::string>& shared) {
  Builder(mirror, code).build(directory, shared);
}

}  // namespace engine::project
