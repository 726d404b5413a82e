#include "project/listing.hpp"

#include <dirent.h>

#include <filesystem>
#include <memory>

namespace engine::project {
namespace {

EntryType type_of(const std::string& folder, const dirent& entry) {
  unsigned type = entry.d_type;
  if (type == DT_UNKNOWN) {
    const auto status = status_of(child_of(folder, entry.d_name));
    if (status) type = IFTODT(status->st_mode);
  }
  if (type == DT_REG) return EntryType::file;
  if (type == DT_DIR) return EntryType::folder;
  return type == DT_LNK ? EntryType::link : EntryType::other;
}

}  // namespace

bool list_folder(const std::string& path, const std::function<bool(std::string_view, EntryType)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  if (!folder) return false;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && !visit(name, type_of(path, *entry))) return false;
  }
  return true;
}

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::optional<struct stat> target_status_of(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool is_folder(const std::optional<struct stat>& status) { return status && S_ISDIR(status->st_mode); }

double changed_at(const struct stat& status) {
  return static_cast<double>(status.st_ctim.tv_sec) + (static_cast<double>(status.st_ctim.tv_nsec) / 1e9);
}

std::string target_of(const std::string& link) {
  std::error_code not_a_link;
  return std::filesystem::read_symlink(link, not_a_link);
}

}  // namespace engine::project
