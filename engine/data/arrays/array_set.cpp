#include "data/arrays/array_set.hpp"

#include "data/arrays/idx.hpp"
#include "data/arrays/npy.hpp"
#include "data/arrays/zip.hpp"
#include "data/error.hpp"
#include "data/images/image_folder.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr size_t most_arrays = 1000;

/// x_train and train_x are the array x of the training part, as in Keras's own files.
ArraySet::Entry entry_named(const std::string& name, std::function<RawArray(Decoding&)> read) {
  static const std::map<std::string, Part> parts{{"train", Part::train},
                                                 {"val", Part::validation},
                                                 {"valid", Part::validation},
                                                 {"validation", Part::validation},
                                                 {"test", Part::test}};
  const std::string lower = lowercase(name);
  for (const auto& [word, part] : parts) {
    if (lower.ends_with("_" + word)) return {part, name.substr(0, name.size() - word.size() - 1), std::move(read)};
    if (lower.starts_with(word + "_")) return {part, name.substr(word.size() + 1), std::move(read)};
  }
  return {Part::train, name, std::move(read)};
}

std::function<RawArray(Decoding&)> npy_reader(ArraySet& set, const fs::path& path) {
  set.stamp += fmt("{} {}\n", path.filename().string(), file_stamp(path));
  return [path](Decoding&) {
    const auto file = std::make_shared<const MappedFile>(path);
    return read_npy(path, file->bytes(), file);
  };
}

void add_idx_files(ArraySet& set) {
  for (size_t index = 0; index < idx_names.size(); index += 2) {
    const auto images = find_idx(set.path, idx_names.at(index));
    const auto labels = find_idx(set.path, idx_names.at(index + 1));
    if (!images && !labels) continue;
    if (!images || !labels)
      throw UsageError(fmt("{} lacks {}, plain or .gz.", set.path, idx_names.at(images ? index + 1 : index)));
    for (const auto& [name, file] : {std::pair("images", *images), std::pair("labels", *labels)}) {
      set.stamp += file_stamp(file);
      set.entries.push_back({index == 0 ? Part::train : Part::test, name,
                             [path = file](Decoding& decoding) { return read_idx(path, decoding); }});
    }
    set.target = "labels";
  }
}

void add_npy_files(ArraySet& set) {
  for (const auto& entry : visible_entries(set.path)) {
    if (extension_of(entry) == ".npy")
      set.entries.push_back(entry_named(entry.path().stem(), npy_reader(set, entry.path())));
  }
  // A stray array among images, such as a file of predictions.
  if (!set.entries.empty() && holds_images(set.path)) set.entries.clear();
}

void add_npz_members(ArraySet& set) {
  set.stamp = file_stamp(set.path);
  const auto zip = std::make_shared<const ZipFile>(set.path);
  const std::vector<std::string> members = zip->names();
  for (size_t index = 0; index < members.size(); ++index) {
    if (!members[index].ends_with(".npy")) continue;
    const std::string name = valid_utf8(members[index].substr(0, members[index].size() - 4));
    set.entries.push_back(entry_named(name, [zip, index, origin = fmt("{} ({})", set.path, name)](Decoding& decoding) {
      const auto [bytes, file] = zip->open(index, decoding);
      return read_npy(origin, bytes, file);
    }));
  }
  if (set.entries.empty()) throw UsageError(fmt("{} holds no arrays.", set.path));
}

void add_lone_npy(ArraySet& set, const ReadOptions& reading, bool is_main) {
  set.entries.push_back({Part::train, "input", npy_reader(set, set.path)});
  set.target = "";
  if (!is_main || reading.target.empty()) return;
  const fs::path targets = fs::path(set.path).parent_path() / reading.target.front();
  if (reading.target.size() > 1 || !fs::is_regular_file(targets)) {
    throw DataError("data.target", fmt("for an .npy source, this names the .npy file of targets, from the source's "
                                       "folder. There is no {}.",
                                       targets.string()));
  }
  set.entries.push_back({Part::train, "target", npy_reader(set, targets)});
  set.target = "target";
}

}  // namespace

std::optional<ArraySet> list_arrays(const fs::path& path, const ReadOptions& reading, bool is_main) {
  ArraySet set{path};
  if (fs::is_directory(path)) {
    add_idx_files(set);
    if (set.entries.empty()) add_npy_files(set);
  } else if (extension_of(path) == ".npz") {
    add_npz_members(set);
  } else if (extension_of(path) == ".npy") {
    add_lone_npy(set, reading, is_main);
  }
  if (set.entries.empty()) return std::nullopt;
  if (set.entries.size() > most_arrays) {
    throw UsageError(
        fmt("{} holds {} arrays, and each would be an input, of which there can be {}. If each is an example, stack "
            "them into one.",
            set.path, set.entries.size(), most_arrays));
  }
  // A part that is alone is simply the data.
  const Part first = set.entries.front().part;
  if (std::ranges::all_of(set.entries, [&](const ArraySet::Entry& entry) { return entry.part == first; })) {
    for (ArraySet::Entry& entry : set.entries) entry.part = Part::train;
  }
  return set;
}

}  // namespace engine
