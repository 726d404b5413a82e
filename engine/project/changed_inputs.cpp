#include "project/changed_inputs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>

#include "project/file_kinds.hpp"
#include "project/listing.hpp"

namespace engine::project {
namespace {

// In each linked folder, the shallowest first. It is looked at after every run, and may hold millions.
constexpr size_t most_watched = 1000;

struct Change {
  std::string path;
  double time = 0;
};

/// A folder counts too, since only it shows a deletion.
Change latest_change_in(const std::string& top) {
  Change latest;
  size_t seen = 0;
  const auto time_of = [](const std::string& path) {
    const auto status = target_status_of(path);
    return status ? changed_at(*status) : 0;
  };
  for (std::deque folders{top}; !folders.empty() && seen < most_watched; folders.pop_front()) {
    const std::string folder = folders.front();
    if (is_always_shared(folder) || is_run_folder(folder)) continue;
    double latest_entry = 0;
    list_folder(folder, [&](std::string_view name, EntryType type) {
      const std::string path = child_of(folder, name);
      const bool counts = !name.starts_with('.') && !is_scratch(name);
      const double time = time_of(path);
      if (!counts || type != EntryType::folder) latest_entry = std::max(latest_entry, time);
      if (counts && type == EntryType::folder) folders.push_back(path);
      if (counts && type == EntryType::file && time > latest.time) latest = {path, time};
      return ++seen < most_watched;
    });
    if (const double time = time_of(folder); time > std::max(latest.time, latest_entry)) latest = {folder, time};
  }
  return latest;
}

}  // namespace

double last_changed_at(const std::string& path) {
  const auto status = target_status_of(path);
  if (is_folder(status)) return latest_change_in(path).time;
  return status ? changed_at(*status) : 0;
}

bool records_access(const Mirror& mirror) {
  const std::string probe = mirror.of("/.probe");
  const std::array<timespec, 2> times{{{0, 0}, {0, UTIME_OMIT}}};
  if (::symlink(".", probe.c_str()) != 0) return false;
  ::utimensat(AT_FDCWD, probe.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  const auto followed = target_status_of(probe) ? status_of(probe) : std::nullopt;
  ::unlink(probe.c_str());
  return followed && followed->st_atime != 0;
}

std::vector<std::string> changed_inputs(const std::vector<std::string>& links, const Mirror& mirror, double since) {
  std::vector<std::string> changed;
  for (const std::string& path : links) {
    std::error_code gone;
    if (is_scratch(name_of(path)) || is_scratch(name_of(parent_of(path))) || parent_of(path) == "/") continue;
    const auto status = target_status_of(path);
    if (!status && status_of(path)) continue;
    if (!status || (S_ISREG(status->st_mode) && changed_at(*status) > since)) changed.push_back(path);
    // The runs' own folders change all the time.
    if (!is_folder(status) || is_within(mirror.root(), std::filesystem::canonical(path, gone))) continue;
    if (const Change latest = latest_change_in(path); latest.time > since) changed.push_back(latest.path);
  }
  std::ranges::sort(changed);
  return changed;
}

}  // namespace engine::project
