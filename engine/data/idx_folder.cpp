#include "data/idx_folder.hpp"

#include <engine_sdk/abi.h>

#include <algorithm>
#include <span>

#include "data/idx.hpp"
#include "os/files.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

DecodedArray decode_array(const fs::path& source, const std::string& split, const std::string& name,
                          const fs::path& directory) {
  DecodedArray array{.split = split, .name = name};
  AtomicFile file(directory / array.file());
  const ArrayLayout layout = decode_idx(source, [&](std::string_view bytes) {
    file.write(bytes);
    array.bytes += bytes.size();
  });
  file.commit();
  array.dtype = layout.dtype;
  array.shape = layout.shape;
  return array;
}

template <class Label>
int64_t classes_among(std::string_view bytes) {
  const auto [least, most] =
      std::ranges::minmax(std::span(reinterpret_cast<const Label*>(bytes.data()), bytes.size() / sizeof(Label)));
  return std::cmp_less(least, 0) ? 0 : int64_t{most} + 1;
}

/// 0 unless the targets are class numbers.
int64_t count_classes(const DecodedArray& targets, const fs::path& directory) {
  if (targets.shape.size() != 1) return 0;
  const MappedFile file(directory / targets.file());
  switch (targets.dtype) {
    case ENGINE_DTYPE_U8: return classes_among<uint8_t>(file.bytes());
    case ENGINE_DTYPE_I8: return classes_among<int8_t>(file.bytes());
    case ENGINE_DTYPE_I16: return classes_among<int16_t>(file.bytes());
    case ENGINE_DTYPE_I32: return classes_among<int32_t>(file.bytes());
    default: return 0;
  }
}

bool rows_match(const DecodedArray& a, const DecodedArray& b) {
  return a.dtype == b.dtype && std::ranges::equal(std::span(a.shape).subspan(1), std::span(b.shape).subspan(1));
}

}  // namespace

IdxFolder::IdxFolder(const fs::path& folder) {
  if (!fs::is_directory(folder))
    throw UsageError(fmt("{} is not a folder. Name the folder that holds the IDX files.", folder.string()));
  for (size_t index = 0; index < idx_names.size(); index += 2) {
    const auto images = find_idx(folder, idx_names.at(index));
    const auto labels = find_idx(folder, idx_names.at(index + 1));
    if (images && labels) {
      pairs_.push_back({pairs_.empty() ? "train" : "test", *images, *labels});
    } else if (images || labels) {
      throw UsageError(fmt("{} lacks {}, plain or .gz.", folder.string(), idx_names.at(images ? index + 1 : index)));
    }
  }
  if (pairs_.empty())
    throw UsageError(
        fmt("{} holds no IDX data: expected {} and {}, plain or .gz.", folder.string(), idx_names[0], idx_names[1]));
}

std::string IdxFolder::stamp() const {
  std::string stamp = "idx 2";
  for (const Pair& pair : pairs_) stamp += fmt(" {} {}", file_stamp(pair.images), file_stamp(pair.labels));
  return stamp;
}

Manifest IdxFolder::decode_into(const fs::path& directory) const {
  Manifest manifest{.stamp = stamp()};
  std::vector<int64_t> classes;
  for (const Pair& pair : pairs_) {
    DecodedArray inputs = decode_array(pair.images, pair.split, "input", directory);
    const DecodedArray targets = decode_array(pair.labels, pair.split, "target", directory);
    if (inputs.shape.front() != targets.shape.front()) {
      throw UsageError(fmt("{} has {} rows, but {} has {}.", pair.images.string(), inputs.shape.front(),
                           pair.labels.string(), targets.shape.front()));
    }
    // Images get their one channel, in PyTorch's place for it.
    if (inputs.shape.size() == 3) inputs.shape.insert(inputs.shape.begin() + 1, 1);
    if (!manifest.arrays.empty() &&
        !(rows_match(inputs, manifest.arrays[0]) && rows_match(targets, manifest.arrays[1]))) {
      throw UsageError(
          fmt("the rows of {} and its labels differ in shape or type from the training data's.", pair.images.string()));
    }
    classes.push_back(count_classes(targets, directory));
    manifest.arrays.push_back(inputs);
    manifest.arrays.push_back(targets);
  }
  manifest.info["input"] = json::object{{"scale", manifest.arrays.front().dtype == ENGINE_DTYPE_U8 ? 1.0 / 255 : 1.0}};
  if (std::ranges::min(classes) > 0) manifest.info["target"] = json::object{{"classes", std::ranges::max(classes)}};
  return manifest;
}

}  // namespace engine
