#include "data/source.hpp"

#include "data/arrays/array_source.hpp"
#include "data/images/image.hpp"
#include "data/images/image_folder.hpp"
#include "data/synthetic.hpp"
#include "data/tables/table_source.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {

std::string extension_of(const fs::path& path) {
  const fs::path name = lowercase(path.filename().string());
  return (name.extension() == ".gz" ? name.stem() : name).extension();
}

std::vector<fs::directory_entry> visible_entries(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "__MACOSX" && name != "@eaDir") entries.push_back(entry);
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::unique_ptr<Source> open_source(const std::string& path, const ReadOptions& reading, bool is_main,
                                    const Notify& notify) {
  if (path == "synthetic") return open_synthetic(reading);
  const fs::path place = path.starts_with('/') ? fs::path(path) : locate_known_set(path, cache_directory(), notify);
  if (!fs::exists(place)) throw UsageError(fmt("there is no file or folder {}.", place.string()));
  if (auto arrays = open_arrays(place, reading, is_main)) return arrays;
  if (fs::is_directory(place) || has_image_name(place)) return open_images(place, reading);
  const std::string extension = extension_of(place);
  for (const char* known : {".csv", ".tsv", ".tab", ".txt", ".data", ".dat"}) {
    if (extension == known && fs::is_regular_file(place)) return open_table(place, reading);
  }
  throw UsageError(
      fmt("{} is of no kind that can be read. Give a .csv, .tsv, .npy or .npz file, or a folder of images, .npy "
          "files or IDX files.{}",
          place.string(), extension.starts_with(".xls") || extension == ".ods" ? " Save a workbook as CSV." : ""));
}

}  // namespace engine
