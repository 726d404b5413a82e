#include "runs/outputs.hpp"

#include "project/listing.hpp"
#include "run/folder.hpp"

namespace engine {
namespace {

constexpr uint64_t block_size = 512;

/// What is in a folder comes before that folder.
void walk(const std::string& folder, const std::function<void(const fs::path&, bool is_folder)>& visit) {
  std::vector<std::pair<std::string, bool>> entries;
  project::list_folder(folder, [&](std::string_view name, project::EntryType type) {
    entries.emplace_back(project::child_of(folder, name), type == project::EntryType::folder);
    return true;
  });
  for (const auto& [path, is_folder] : entries) {
    if (is_folder) walk(path, visit);
    visit(path, is_folder);
  }
}

bool is_kept(const fs::path& relative) {
  const std::string name = relative.filename();
  const std::string top = *relative.begin();
  const fs::path extension = relative.extension();
  if (top == folder::checkpoints) return false;
  if (extension == ".log" || name == "metrics.csv" || name.find("tfevents") != std::string::npos) return true;
  if (top == folder::root) return false;
  const bool is_record = name.starts_with('.') || name == folder::work || name == folder::earlier_log ||
                         extension == ".toml" || extension == ".json" || extension == ".jsonl";
  return extension == ".csv" || (top == name && is_record && !name.ends_with(".partial"));
}

}  // namespace

void DiskUsage::add(const fs::path& path) {
  const auto count = [this](const fs::path& entry, bool is_folder) {
    const auto status = project::status_of(entry);
    if (!status) return;
    const File file{Bytes(static_cast<uint64_t>(status->st_blocks) * block_size), is_folder ? 1 : status->st_nlink};
    nlink_t& other_names = files_.try_emplace({status->st_dev, status->st_ino}, file).first->second.other_names;
    other_names -= other_names > 0 ? 1 : 0;
  };
  const bool is_folder = project::is_folder(project::status_of(path));
  if (is_folder) walk(path, count);
  count(path, is_folder);
}

Bytes DiskUsage::used() const {
  Bytes sum;
  for (const auto& [identity, file] : files_) sum += file.size;
  return sum;
}

Bytes DiskUsage::freed() const {
  Bytes sum;
  for (const auto& [identity, file] : files_) sum += file.other_names == 0 ? file.size : Bytes();
  return sum;
}

std::vector<fs::path> outputs_in(const fs::path& folder) {
  std::vector<fs::path> outputs;
  walk(folder, [&](const fs::path& path, bool is_folder) {
    if (!is_folder && !is_kept(path.lexically_relative(folder))) outputs.push_back(path);
  });
  return outputs;
}

void remove_outputs(const fs::path& folder) {
  walk(folder, [&](const fs::path& path, bool is_folder) {
    std::error_code is_not_empty;
    if (is_folder) {
      fs::remove(path, is_not_empty);
    } else if (!is_kept(path.lexically_relative(folder))) {
      fs::remove(path);
    }
  });
  if (!fs::exists(folder / folder::work)) fs::remove(folder / folder::work);
}

}  // namespace engine
