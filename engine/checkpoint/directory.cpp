#include "checkpoint/directory.hpp"

#include <algorithm>
#include <ranges>

#include "text/format.hpp"

namespace engine {
namespace {

// A new member of the loop's state, or a new array, needs no new version. When one is raised, a checkpoint of each
// older version must still open: Checkpointer::open_checkpoint is where it is brought up to date, in memory.
constexpr int format_version = 1;
constexpr const char* version_key = "engine_checkpoint";
constexpr std::string_view prefix = "checkpoint-";

std::map<int64_t, std::string> checkpoints_in(const fs::path& directory) {
  std::map<int64_t, std::string> files;
  for (const auto& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.ends_with(".safetensors"))
      files[std::strtoll(name.c_str() + prefix.size(), nullptr, 10)] = name;
  }
  return files;
}

std::set<std::string> snapshots_in(Metadata metadata) {
  const auto names = split(metadata["snapshots"], ' ');
  return {names.begin(), names.end()};
}

/// Before all else, since what a newer engine writes may well look damaged to this one, and so be pruned.
void check_version(const fs::path& file) {
  const long long version = std::strtoll(read_metadata(file)[version_key].c_str(), nullptr, 10);
  if (version < 1) throw DamagedFile(fmt("{} is damaged: it has no version", file.string()));
  if (version <= format_version) return;
  throw std::runtime_error(
      fmt("{} is of version {}, and this engine reads up to version {}. It is left as it is: resume it with a newer "
          "engine.",
          file.string(), version, format_version));
}

}  // namespace

CheckpointDirectory::CheckpointDirectory(fs::path directory) : directory_(std::move(directory)) {
  make_directories(directory_);
  remove_partial_files(directory_);
  const auto files = checkpoints_in(directory_);
  if (!files.empty()) last_number_ = files.rbegin()->first;
}

void CheckpointDirectory::write(int attempt, const std::set<std::string>& snapshots,
                                const std::function<void(SafetensorsWriter&)>& fill) {
  const std::string file = fmt("{}{:06}.safetensors", prefix, ++last_number_);
  // Someone short of room may have deleted it.
  make_directories(directory_);
  SafetensorsWriter writer(path_of(file));
  fill(writer);
  writer.commit({{version_key, std::to_string(format_version)},
                 {"attempt", std::to_string(attempt)},
                 {"snapshots", join({snapshots.begin(), snapshots.end()}, " ")}},
                true);
  kept_.push_back({file, snapshots});
}

std::unique_ptr<SafetensorsReader> CheckpointDirectory::open_newest(
    const std::function<void(const std::string&)>& on_damaged) {
  const auto files = checkpoints_in(directory_);
  std::string problem;
  std::unique_ptr<SafetensorsReader> newest;
  for (const auto& [number, file] : files | std::views::reverse) {
    try {
      check_version(path_of(file));
      if (!newest) newest = std::make_unique<SafetensorsReader>(path_of(file));
      // Those before it stay, to fall back on, until newer ones take their place.
      kept_.insert(kept_.begin(), {file, snapshots_in(read_metadata(path_of(file)))});
    } catch (const DamagedFile& error) {
      problem = error.what();
      if (!newest) on_damaged(problem);
    }
  }
  if (newest || files.empty()) return newest;
  throw std::runtime_error(
      fmt("no checkpoint is whole ({}). Delete {} to start the run afresh.", problem, directory_.string()));
}

std::string CheckpointDirectory::problem_with(const std::string& snapshot, std::optional<uint32_t> checksum) const {
  const fs::path file = path_of(snapshot);
  if (!fs::exists(file)) return fmt("{} has been deleted", file.string());
  try {
    if (checksum && SafetensorsReader(file).checksum() != *checksum)
      return fmt("{} is damaged: its checksum is wrong", file.string());
  } catch (const DamagedFile& error) {
    return error.what();
  }
  return "";
}

void CheckpointDirectory::prune(size_t checkpoints, const std::set<std::string>& in_use) {
  if (kept_.size() > checkpoints) kept_.erase(kept_.begin(), kept_.end() - static_cast<ptrdiff_t>(checkpoints));
  std::set<std::string> wanted = in_use;
  for (const Kept& kept : kept_) {
    wanted.insert(kept.file);
    wanted.insert(kept.snapshots.begin(), kept.snapshots.end());
  }
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(directory_, ignored)) {
    const std::string name = entry.path().filename();
    // Users' own files may be here too.
    const bool ours = name.starts_with(prefix) || name.starts_with("snapshot-");
    if (ours && !wanted.contains(name)) fs::remove(entry.path(), ignored);
  }
}

}  // namespace engine
