#pragma once

#include <map>

#include "data/arrays/raw_array.hpp"
#include "data/source.hpp"

namespace engine {

/// Named arrays, each of which is read when it is first wanted.
struct ArraySet {
  struct Entry {
    Part part = Part::train;
    std::string name;  ///< without its part's prefix or suffix
    std::function<RawArray(Decoding&)> read;
  };

  std::string path;
  std::string stamp;
  std::vector<Entry> entries;
  /// The name of the target, where the format settles it. "" if there is none.
  std::optional<std::string> target;
};

/// Of an IDX folder, a folder of .npy files, or an .npy or .npz file. Nothing for any other path.
std::optional<ArraySet> list_arrays(const fs::path& path, const ReadOptions& reading, bool is_main);

}  // namespace engine
