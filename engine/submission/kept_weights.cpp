#include "submission/kept_weights.hpp"

#include "experiment/key_checker.hpp"
#include "os/files.hpp"
#include "run/folder.hpp"
#include "runs/folders.hpp"
#include "runs/record_file.hpp"
#include "submission/run_weights.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr const char* kept_folders = ".init";

/// Callbacks save weights in folders inside a run's.
std::optional<fs::path> run_folder_of(const fs::path& weights) {
  for (const fs::path& above : {weights.parent_path(), weights.parent_path().parent_path()}) {
    if (fs::exists(above / folder::lock) && fs::exists(above / folder::experiment)) return above;
  }
  return std::nullopt;
}

}  // namespace

void keep_initial_weights(CheckedFile& file, const fs::path& runs_folder, std::set<fs::path>& folders) {
  Document document = file.sweep ? file.sweep->document() : Document{file.file, file.spec.experiment};
  std::map<fs::path, fs::path> kept;
  for_each_initial_weights(document.tree, [&](const std::string& path, json::value& value) {
    const fs::path weights = absolute_path(text_of(value), document.origin_of(path).directory);
    const auto source = run_folder_of(weights);
    if (!source || text_of(value).starts_with("run:")) return;
    if (!kept.contains(weights)) {
      const fs::path own = runs_folder / kept_folders / fmt("{}-{}", source->filename().string(), random_word());
      folders.insert(own);
      make_folder(own, file.spec.submitter.umask);
      // How the data was read goes with the weights.
      for (const char* name : {folder::recipe, folder::own_data}) {
        if (fs::exists(*source / name)) link_atomically(*source / name, own / name);
      }
      link_atomically(fs::canonical(weights), kept[weights] = own / weights.filename());
    }
    value = kept.at(weights).string();
  });
  if (kept.empty()) return;
  if (file.sweep) {
    file.sweep = std::make_shared<SweepConfig>(std::move(document), file.sweep->number_kinds());
  } else {
    file.spec.experiment = std::move(document.tree);
  }
}

void add_kept_folders(json::object tree, std::set<fs::path>& folders) {
  for_each_initial_weights(tree, [&](const std::string&, const json::value& value) {
    const fs::path folder = fs::path(text_of(value)).parent_path();
    if (folder.parent_path().filename() == kept_folders) folders.insert(folder);
  });
}

Task<> release_kept(Loop& loop, Storage& storage, std::set<fs::path> folders) {
  if (folders.empty()) co_return;
  co_await storage.read([&](Database& database) {
    std::erase_if(folders, [&](const fs::path& folder) { return database.mentions(folder.filename()); });
  });
  co_await loop.offload([&] {
    for (const fs::path& folder : unnamed_by_neighbours(folders)) {
      fs::remove_all(folder);
      std::error_code still_in_use;
      fs::remove(folder.parent_path(), still_in_use);
    }
  });
}

}  // namespace engine
