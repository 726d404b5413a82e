#include "checkpoint/shelf.hpp"

#include <algorithm>
#include <ranges>

#include "text/format.hpp"

namespace engine {
namespace {

constexpr int format_version = 1;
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

}  // namespace

Shelf::Shelf(fs::path directory) : directory_(std::move(directory)) {
  make_directories(directory_);
  remove_partial_files(directory_);
  const auto files = checkpoints_in(directory_);
  if (!files.empty()) last_number_ = files.rbegin()->first;
}

void Shelf::write(int attempt, const std::set<std::string>& snapshots,
                  const std::function<void(SafetensorsWriter&)>& fill) {
  const std::string file = fmt("{}{:06}.safetensors", prefix, ++last_number_);
  SafetensorsWriter writer(path_of(file));
  fill(writer);
  writer.commit({{"engine_checkpoint", std::to_string(format_version)},
                 {"attempt", std::to_string(attempt)},
                 {"snapshots", join({snapshots.begin(), snapshots.end()}, " ")}},
                true);
  kept_.push_back({file, snapshots});
}

std::unique_ptr<SafetensorsReader> Shelf::open_newest(const std::function<void(const std::string&)>& on_damaged) {
  const auto files = checkpoints_in(directory_);
  std::string problem;
  for (const auto& [number, file] : files | std::views::reverse) {
    std::unique_ptr<SafetensorsReader> reader;
    try {
      reader = std::make_unique<SafetensorsReader>(path_of(file));
    } catch (const std::exception& error) {
      problem = error.what();
      on_damaged(problem);
      continue;
    }
    Metadata metadata = reader->metadata();
    if (metadata["engine_checkpoint"] != std::to_string(format_version)) {
      throw std::runtime_error(
          fmt("{} was not written by this version of the engine. Resume it with a newer one.", path_of(file).string()));
    }
    const auto snapshots = split(metadata["snapshots"], ' ');
    kept_ = {{file, {snapshots.begin(), snapshots.end()}}};
    return reader;
  }
  if (files.empty()) return nullptr;
  throw std::runtime_error(
      fmt("no checkpoint is whole ({}). Delete {} to start the run afresh.", problem, directory_.string()));
}

void Shelf::tidy(size_t checkpoints, const std::set<std::string>& in_use) {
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
