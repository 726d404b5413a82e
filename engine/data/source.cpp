#include "data/source.hpp"

#include "data/arrays/array_source.hpp"
#include "data/images/image.hpp"
#include "data/images/image_folder.hpp"
#include "data/synthetic.hpp"
#include "data/tables/table_source.hpp"
#include "os/files.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {

namespace {

bool may_be_a_table(const fs::path& file, const ReadOptions& reading) {
  const std::string extension = extension_of(file);
  const auto is_among = [&](std::initializer_list<std::string_view> all) {
    return std::ranges::count(all, extension) > 0;
  };
  if (is_among({".csv", ".tsv", ".tab", ".txt", ".data", ".dat"})) return true;
  if (is_among({".json", ".jsonl", ".ndjson", ".xml", ".html", ".arff", ".xls", ".xlsx", ".ods"})) return false;
  const MappedFile mapped(file);
  const std::string_view start = mapped.bytes().substr(0, 4096);
  return !reading.encoding.empty() || start.starts_with("\x1F\x8B") || start.find('\0') == std::string_view::npos;
}

}  // namespace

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
  if (fs::is_regular_file(place) && may_be_a_table(place, reading)) return open_table(place, reading);
  throw UsageError(
      fmt("{} is of no kind that can be read. Give a table as text, such as a .csv file; an .npy or .npz file, or a "
          "folder of images, .npy "
          "files or IDX files.{}",
          place.string(), extension.starts_with(".xls") || extension == ".ods" ? " Save a workbook as CSV." : ""));
}

}  // namespace engine
