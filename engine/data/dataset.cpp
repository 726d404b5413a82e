#include "data/dataset.hpp"

#include <fcntl.h>

#include <cmath>

#include "os/process.hpp"
#include "run/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

fs::path cache_directory() {
  const Environment environment = current_environment();
  if (const fs::path cache = variable(environment, "XDG_CACHE_HOME"); cache.is_absolute()) return cache / "engine";
  const fs::path home = variable(environment, "HOME");
  if (home.empty()) throw std::runtime_error("there is nowhere to cache data: set HOME or XDG_CACHE_HOME.");
  return home / ".cache" / "engine";
}

/// Nothing if the cache is missing, out of date or damaged.
std::optional<Manifest> cached_manifest(const fs::path& directory, const std::string& stamp) {
  try {
    auto manifest = decoded<Manifest>(parse_json(read_file(directory / "manifest.json")));
    const auto is_whole = [&](const DecodedArray& array) {
      return fs::file_size(directory / array.file()) == array.bytes;
    };
    if (manifest.stamp == stamp && std::ranges::all_of(manifest.arrays, is_whole)) return manifest;
  } catch (const std::exception&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

Dataset::Dataset(const json::value& settings, const Notify& notify) {
  const fs::path cache = cache_directory();
  const std::string source = text_of(member(settings, "source"));
  open(source.starts_with('/') ? fs::path(source) : locate_known_set(source, cache, notify), cache, notify);

  const double held_out = number_of(member(settings, "validation_split"));
  for (size_t index = 0; index < manifest_.arrays.size(); ++index) {
    const DecodedArray& whole = manifest_.arrays[index];
    const int64_t rows = whole.shape.front();
    const bool is_split = whole.split == "train" && held_out > 0;
    const int64_t boundary =
        is_split ? static_cast<int64_t>(std::floor(static_cast<double>(rows) * (1 - held_out))) : rows;
    if (is_split && (boundary == 0 || boundary == rows)) {
      throw UsageError(fmt("a validation_split of {} leaves none of the {} rows for {}.", held_out, rows,
                           boundary == 0 ? "training" : "validation"));
    }
    add_view(whole.split, whole, files_[index].bytes(), 0, boundary);
    if (is_split) add_view("validation", whole, files_[index].bytes(), boundary, rows);
  }
}

void Dataset::open(const fs::path& source, const fs::path& cache, const Notify& notify) {
  const IdxFolder reader(source);
  const fs::path directory = cache / "decoded" / sha256(fs::weakly_canonical(source).native()).substr(0, 16);
  make_directories(directory);
  // Held until the files are mapped, so that they all come from one decoding.
  const Fd guard = open_file(directory / "lock", O_RDWR | O_CREAT);
  lock(guard);
  if (auto cached = cached_manifest(directory, reader.stamp())) {
    manifest_ = std::move(*cached);
  } else {
    notify("Decoding " + source.string());
    remove_partial_files(directory);
    fs::remove(directory / "manifest.json");
    manifest_ = reader.decode_into(directory);
    std::string hashes;
    for (const DecodedArray& array : manifest_.arrays) hashes += sha256(MappedFile(directory / array.file()).bytes());
    manifest_.sha256 = sha256(hashes);
    write_atomically(directory / "manifest.json", dump_json(encode(manifest_)));
  }
  for (const DecodedArray& array : manifest_.arrays) files_.emplace_back(directory / array.file());
}

void Dataset::add_view(const std::string& split, const DecodedArray& whole, std::string_view bytes, int64_t first_row,
                       int64_t end_row) {
  const uint64_t row_size = whole.bytes / static_cast<uint64_t>(whole.shape.front());
  View& view = views_.emplace_back(split, whole.shape);
  view.shape.front() = end_row - first_row;
  view.array = {sizeof(engine_array),
                whole.name.c_str(),
                whole.dtype,
                static_cast<uint32_t>(view.shape.size()),
                view.shape.data(),
                bytes.data() + (static_cast<uint64_t>(first_row) * row_size),
                static_cast<uint64_t>(view.shape.front()) * row_size};
}

const engine_array* Dataset::array(std::string_view split, std::string_view name) const {
  const auto found =
      std::ranges::find_if(views_, [&](const View& view) { return view.split == split && view.array.name == name; });
  return found == views_.end() ? nullptr : &found->array;
}

const json::value* Dataset::info(const std::string& name) const {
  const auto found = manifest_.info.find(name);
  return found == manifest_.info.end() ? nullptr : &found->second;
}

json::object Dataset::shapes() const {
  json::object shapes;
  for (const View& view : views_) shapes[view.split + "." + view.array.name] = encode(view.shape);
  return shapes;
}

}  // namespace engine
