#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>

// Paths are plain strings in this module, since a run goes through thousands of them before it starts.
namespace engine::project {

enum class EntryType { file, folder, link, other };

/// Calls `visit` for each entry until that gives false. False if it did, or if the folder cannot be listed.
bool list_folder(const std::string& path, const std::function<bool(std::string_view name, EntryType type)>& visit);

inline std::string child_of(const std::string& folder, std::string_view name) {
  return folder + (folder.ends_with('/') ? "" : "/") + std::string(name);
}
inline std::string parent_of(const std::string& path) { return path.substr(0, std::max<size_t>(path.rfind('/'), 1)); }
inline std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }
/// A folder is within itself.
inline bool is_within(const std::string& path, const std::string& folder) {
  return path == folder || path.starts_with(child_of(folder, ""));
}

/// Of a link itself, and of what it leads to.
std::optional<struct stat> status_of(const std::string& path);
std::optional<struct stat> target_status_of(const std::string& path);
bool is_folder(const std::optional<struct stat>& status);
/// When it was last written, renamed or made. Unlike its modification time, this cannot be set back.
double changed_at(const struct stat& status);
/// "" if it is not a link.
std::string target_of(const std::string& link);

}  // namespace engine::project
